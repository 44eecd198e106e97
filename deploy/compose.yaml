# An aggregator and three parties on one machine, for a trial. docs/operating.md has the commands.
# Each party sees only its own file, from the folder that `ppdm demo` leaves.
name: ppdm

x-ppdm: &ppdm
  image: ppdm
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-party: &party
  <<: *ppdm
  profiles: [parties]
  entrypoint: [ppdm-client]
  command: [submit, demo, /table.csv, --id, patient_id, --yes, --out, /data/report]
  depends_on:
    aggregator: {condition: service_healthy}

services:
  aggregator:
    <<: *ppdm
    build: {context: .., dockerfile: deploy/Dockerfile}
    command:
      - sh
      - -c
      - test -e /data/server/server.toml || ppdm-server init --host aggregator; exec ppdm-server run
    restart: unless-stopped
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('localhost', 7443), 3)"]
      interval: 5s
      start_period: 30s
    volumes: ["aggregator:/data", "../ppdm-demo/study.toml:/study.toml:ro"]

  hospital:
    <<: *party
    volumes: ["hospital:/data", "../ppdm-demo/hospital.csv:/table.csv:ro"]

  insurer:
    <<: *party
    volumes: ["insurer:/data", "../ppdm-demo/insurer.csv:/table.csv:ro"]

  pharmacy:
    <<: *party
    volumes: ["pharmacy:/data", "../ppdm-demo/pharmacy.csv:/table.csv:ro"]

volumes:
  aggregator:
  hospital:
  insurer:
  pharmacy:
