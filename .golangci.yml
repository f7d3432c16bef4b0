version: "2"
run:
  build-tags: [peers, browser, netns, install]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: exported
          disabled: true # methods that satisfy an interface need no comment
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    # Imports run one way:
    # examples → client/mr → engine → client → transfer → proto.
    depguard:
      rules:
        daemons:
          # Only the command package and tests may link a daemon.
          files: [$all, "!$test", "!**/internal/cli/*.go", "!**/integration/**"]
          deny:
            - { pkg: github.com/tusk/tusk/namenode$, desc: only the command package starts daemons }
            - { pkg: github.com/tusk/tusk/datanode$, desc: only the command package starts daemons }
            - { pkg: github.com/tusk/tusk/jobtracker$, desc: only the command package starts daemons }
            - { pkg: github.com/tusk/tusk/tasktracker$, desc: only the command package starts daemons }
        commands:
          files: [$all, "!$test", "!**/cmd/**", "!**/internal/cli/**", "!**/integration/**", "!**/examples/*.go"]
          deny:
            - { pkg: github.com/tusk/tusk/internal/cli, desc: it links every daemon }
            - { pkg: github.com/tusk/tusk/examples, desc: built-in jobs are linked by the commands alone }
        consensus:
          files: [$all, "!**/namenode/**"]
          deny:
            - { pkg: github.com/hashicorp/raft, desc: Raft belongs to the namenode }
            - { pkg: go.etcd.io/bbolt, desc: bbolt belongs to the namenode }
        storage:
          # The data of WebHDFS needs all that the client does, so these daemons
          # link it, through internal/webhdfs alone.
          files: ["**/namenode/**", "**/datanode/**", "!$test"]
          deny:
            - { pkg: github.com/tusk/tusk/client, desc: storage lies below the client }
            - { pkg: github.com/tusk/tusk/internal/engine, desc: storage knows nothing of jobs }
        trackers:
          files: ["**/jobtracker/**", "**/tasktracker/**", "**/internal/engine/**", "**/client/mr/**", "!$test"]
          deny:
            - { pkg: github.com/tusk/tusk/internal/transfer, desc: jobs reach files through the client }
        examples:
          files: ["**/examples/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/tusk/tusk/client/mr, github.com/tusk/tusk/examples]
        engine:
          files: ["**/internal/engine/**", "!$test"]
          deny:
            - { pkg: github.com/tusk/tusk/client/mr, desc: the engine lies below the job API }
        client:
          files: ["**/client/*.go", "!$test"]
          deny:
            - { pkg: github.com/tusk/tusk/client/mr, desc: the client lies below the job API }
            - { pkg: github.com/tusk/tusk/internal/engine, desc: the client lies below the engine }
        transfer:
          files: ["**/internal/transfer/**", "!$test"]
          deny:
            - { pkg: github.com/tusk/tusk/client, desc: block transfer lies below the client }
            - { pkg: github.com/tusk/tusk/internal/engine, desc: block transfer lies below the engine }
        proto:
          files: ["**/proto/**"]
          list-mode: strict
          allow: [$gostd, google.golang.org, github.com/tusk/tusk/proto]
  exclusions:
    generated: lax
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tusk/tusk]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
