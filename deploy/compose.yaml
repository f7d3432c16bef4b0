# Three masters and three workers on one machine. See docs/install.md.
name: tusk

x-settings: &settings
  TUSK_NAMENODES: m1,m2,m3
  TUSK_CREDENTIAL_FILE: /srv/keys/credential
  TUSK_DIR: /srv/tusk/data
  TUSK_LISTEN: 0.0.0.0

x-image: &image
  image: tusk
  pull_policy: never
  init: true # reaps what tasks leave behind

x-node: &node
  <<: *image
  environment: *settings
  restart: unless-stopped
  stop_grace_period: 90s
  depends_on:
    keys: { condition: service_completed_successfully }

x-master: &master
  <<: *node
  command: [tusk, master]

x-worker: &worker
  <<: *node
  command: [tusk, worker]
  # Without these options a worker cannot confine tasks, and runs only superusers' jobs.
  # security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]

services:
  keys:
    <<: *image
    command: [tusk, init, /srv/keys]
    volumes: ["keys:/srv/keys"]

  m1:
    <<: *master
    hostname: m1
    environment:
      <<: *settings
      TUSK_BOOTSTRAP: ${BOOTSTRAP:-false}
    volumes: ["m1:/srv/tusk", "keys:/srv/keys:ro"]
  m2: { <<: *master, hostname: m2, volumes: ["m2:/srv/tusk", "keys:/srv/keys:ro"] }
  m3: { <<: *master, hostname: m3, volumes: ["m3:/srv/tusk", "keys:/srv/keys:ro"] }

  w1: { <<: *worker, hostname: w1, volumes: ["w1:/srv/tusk", "keys:/srv/keys:ro"] }
  w2: { <<: *worker, hostname: w2, volumes: ["w2:/srv/tusk", "keys:/srv/keys:ro"] }
  w3: { <<: *worker, hostname: w3, volumes: ["w3:/srv/tusk", "keys:/srv/keys:ro"] }

  client:
    <<: *image
    profiles: [client]
    command: [tusk, doctor]
    environment: *settings
    volumes: ["keys:/srv/keys:ro"]

volumes: { keys: {}, m1: {}, m2: {}, m3: {}, w1: {}, w2: {}, w3: {} }
