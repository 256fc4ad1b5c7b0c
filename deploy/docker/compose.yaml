# Three servers and two trackers on one Docker host. Jobs keep their data under /data.
x-image: &image
  image: jobtracker
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *image
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  depends_on:
    init: { condition: service_completed_successfully }

x-server: &server
  <<: *node
  read_only: true
  command: server --config /etc/jobtracker/server.yaml --data-dir /var/lib/jobtracker-server --metrics-listen :9021

x-tracker: &tracker
  <<: *node
  # It is root only so that tasks can be someone else, who cannot read its credentials.
  user: root
  cap_add: [CHOWN, DAC_OVERRIDE, FOWNER, KILL, SETGID, SETUID]
  command: >-
    tracker --config /etc/jobtracker/tracker.yaml --data-dir /var/lib/jobtracker-tracker
    --listen :8022 --metrics-listen :9022 --task-user jobtracker-task

services:
  # Makes the credentials once, and gives each node only its own.
  init:
    <<: *image
    build: { context: ../.., dockerfile: deploy/docker/Dockerfile }
    user: root
    network_mode: none
    entrypoint: [sh, -ec]
    command:
      - |
        [ -e /admin/authority.yaml ] || jobtracker init --dir /admin --servers server-1:8021,server-2:8021,server-3:8021
        for n in 1 2 3; do
          [ -e /server-$$n/server.yaml ] || install -m 600 -o jobtracker /admin/server-$$n.yaml /server-$$n/server.yaml
        done
        [ -e /tracker/tracker.yaml ] || install -m 600 /admin/tracker.yaml /tracker/tracker.yaml
    volumes:
      - admin:/admin
      - server-1-config:/server-1
      - server-2-config:/server-2
      - server-3-config:/server-3
      - tracker-config:/tracker

  server-1:
    <<: *server
    volumes: ["server-1-config:/etc/jobtracker:ro", "server-1:/var/lib/jobtracker-server"]
  server-2:
    <<: *server
    volumes: ["server-2-config:/etc/jobtracker:ro", "server-2:/var/lib/jobtracker-server"]
  server-3:
    <<: *server
    volumes: ["server-3-config:/etc/jobtracker:ro", "server-3:/var/lib/jobtracker-server"]

  tracker-1:
    <<: *tracker
    hostname: tracker-1
    volumes: ["tracker-config:/etc/jobtracker:ro", "tracker-1:/var/lib/jobtracker-tracker", "data:/data"]
  tracker-2:
    <<: *tracker
    hostname: tracker-2
    volumes: ["tracker-config:/etc/jobtracker:ro", "tracker-2:/var/lib/jobtracker-tracker", "data:/data"]

  # docker compose run --rm client cluster status
  client:
    <<: *image
    profiles: [client]
    user: root
    working_dir: /data
    environment: { JOBTRACKER_CONFIG: /admin/client.yaml }
    volumes: ["admin:/admin", "data:/data"]

volumes:
  admin:
  data:
  server-1:
  server-1-config:
  server-2:
  server-2-config:
  server-3:
  server-3-config:
  tracker-1:
  tracker-2:
  tracker-config:
