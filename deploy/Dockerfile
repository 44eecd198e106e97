# From the project's root: docker build -f deploy/Dockerfile -t ppdm .
FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/ppdm && /opt/ppdm/bin/pip install --no-cache-dir "/source[postgresql]"

FROM python:3.12-slim
COPY --from=build /opt/ppdm /opt/ppdm
RUN useradd --uid 10001 --home-dir /data --no-create-home ppdm \
    && install -d -o ppdm -g ppdm -m 0700 /data
# All that is written goes under /data, so the root file system can be read-only.
ENV PATH=/opt/ppdm/bin:$PATH \
    PPDM_SERVER_HOME=/data/server \
    PPDM_CLIENT_HOME=/data/client \
    MALLOC_ARENA_MAX=2 \
    NUMBA_CACHE_DIR=/data/kernels
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 7443 7444
CMD ["ppdm-server", "run"]
