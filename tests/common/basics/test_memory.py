import psutil

from ppdm.common.basics.memory import memory_limit


def test_the_tightest_limit_of_the_enclosing_groups_counts(tmp_path):
    assert memory_limit(tmp_path) == psutil.virtual_memory().total
    for name, text in {
        "proc/self/cgroup": "0::/system.slice/ppdm.service\n",
        "sys/fs/cgroup/system.slice/memory.max": "123456789\n",
        "sys/fs/cgroup/system.slice/ppdm.service/memory.max": "max\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory_limit(tmp_path) == 123456789
