version: "2"
run:
  build-tags: [peers, browser, netns, install, accounts]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - lll
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    lll:
      line-length: 120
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
    # One rule for each group of packages. docs/architecture.md describes the layers.
    depguard:
      rules:
        layer0-proto:
          files: ["**/proto/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/tusk/tusk, desc: "a package imports only its own group and lower layers" }
          allow:
            - github.com/tusk/tusk/proto
        layer1-base:
          files: ["**/internal/base/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/tusk/tusk, desc: "a package imports only its own group and lower layers" }
          allow:
            - github.com/tusk/tusk/proto
            - github.com/tusk/tusk/internal/base
        layer2-format:
          files: ["**/internal/format/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/tusk/tusk, desc: "a package imports only its own group and lower layers" }
          allow:
            - github.com/tusk/tusk/proto
            - github.com/tusk/tusk/internal/base
            - github.com/tusk/tusk/internal/format
        layer2-net:
          files: ["**/internal/net/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/tusk/tusk, desc: "a package imports only its own group and lower layers" }
          allow:
            - github.com/tusk/tusk/proto
            - github.com/tusk/tusk/internal/base
            - github.com/tusk/tusk/internal/net
        layer3-hdfs:
          files: ["**/internal/hdfs/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/tusk/tusk, desc: "a package imports only its own group and lower layers" }
          allow:
            - github.com/tusk/tusk/proto
            - github.com/tusk/tusk/internal/base
            - github.com/tusk/tusk/internal/format
            - github.com/tusk/tusk/internal/net
            - github.com/tusk/tusk/internal/hdfs
        layer4-client:
          files: ["**/client/*.go", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/tusk/tusk, desc: "a package imports only its own group and lower layers" }
          allow:
            - github.com/tusk/tusk/proto
            - github.com/tusk/tusk/internal/base
            - github.com/tusk/tusk/internal/format
            - github.com/tusk/tusk/internal/net
            - github.com/tusk/tusk/internal/hdfs
            - github.com/tusk/tusk/client$
        layer5-hadoop:
          files: ["**/internal/hadoop/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/tusk/tusk, desc: "a package imports only its own group and lower layers" }
          allow:
            - github.com/tusk/tusk/proto
            - github.com/tusk/tusk/internal/base
            - github.com/tusk/tusk/internal/format
            - github.com/tusk/tusk/internal/net
            - github.com/tusk/tusk/internal/hdfs
            - github.com/tusk/tusk/client$
            - github.com/tusk/tusk/internal/hadoop
        layer5-mapred:
          # Jobs reach blocks only through the client, so datatransfer is left out, here and above.
          files: ["**/internal/mapred/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/tusk/tusk, desc: "a package imports only its own group and lower layers" }
          allow:
            - github.com/tusk/tusk/proto
            - github.com/tusk/tusk/internal/base
            - github.com/tusk/tusk/internal/format
            - github.com/tusk/tusk/internal/net
            - github.com/tusk/tusk/internal/hdfs/config
            - github.com/tusk/tusk/internal/hdfs/failover
            - github.com/tusk/tusk/internal/hdfs/fspath
            - github.com/tusk/tusk/internal/hdfs/glob
            - github.com/tusk/tusk/client$
            - github.com/tusk/tusk/internal/mapred
        layer6-mr:
          files: ["**/client/mr/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/tusk/tusk, desc: "a package imports only its own group and lower layers" }
          allow:
            - github.com/tusk/tusk/proto
            - github.com/tusk/tusk/internal/base
            - github.com/tusk/tusk/internal/format
            - github.com/tusk/tusk/internal/net
            - github.com/tusk/tusk/internal/hdfs/config
            - github.com/tusk/tusk/internal/hdfs/failover
            - github.com/tusk/tusk/internal/hdfs/fspath
            - github.com/tusk/tusk/internal/hdfs/glob
            - github.com/tusk/tusk/client$
            - github.com/tusk/tusk/internal/mapred
            - github.com/tusk/tusk/client/mr
        layer7-storage:
          # These daemons link the client through internal/hadoop/webhdfs alone, and know nothing of jobs.
          files: ["**/namenode/**", "**/datanode/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/tusk/tusk, desc: "a package imports only its own group and lower layers" }
          allow:
            - github.com/tusk/tusk/proto
            - github.com/tusk/tusk/internal/base
            - github.com/tusk/tusk/internal/format
            - github.com/tusk/tusk/internal/net
            - github.com/tusk/tusk/internal/hdfs
            - github.com/tusk/tusk/internal/hadoop
            - github.com/tusk/tusk/namenode/internal
            - github.com/tusk/tusk/datanode/internal
        layer7-trackers:
          files: ["**/jobtracker/**", "**/tasktracker/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/tusk/tusk, desc: "a package imports only its own group and lower layers" }
          allow:
            - github.com/tusk/tusk/proto
            - github.com/tusk/tusk/internal/base
            - github.com/tusk/tusk/internal/format
            - github.com/tusk/tusk/internal/net
            - github.com/tusk/tusk/internal/hdfs/config
            - github.com/tusk/tusk/internal/hdfs/failover
            - github.com/tusk/tusk/internal/hdfs/fspath
            - github.com/tusk/tusk/internal/hdfs/glob
            - github.com/tusk/tusk/client$
            - github.com/tusk/tusk/internal/hadoop/delegation
            - github.com/tusk/tusk/internal/mapred
            - github.com/tusk/tusk/jobtracker/internal
            - github.com/tusk/tusk/tasktracker/internal
        layer7-examples:
          files: ["**/examples/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/tusk/tusk/client/mr, github.com/tusk/tusk/examples]
        layer8-cmd:
          files: ["**/cmd/**", "!$test"]
          deny:
            - { pkg: github.com/tusk/tusk/integration, desc: "a package imports only its own group and lower layers" }
            - { pkg: github.com/tusk/tusk/deploy, desc: "a package imports only its own group and lower layers" }
        consensus:
          files: [$all, "!**/namenode/**"]
          deny:
            - { pkg: github.com/hashicorp/raft, desc: Raft belongs to the namenode }
            - { pkg: go.etcd.io/bbolt, desc: bbolt belongs to the namenode }
  exclusions:
    generated: lax
    presets: [std-error-handling]
    rules:
      - { path: _test\.go$, linters: [lll] } # a table of cases reads best with one case a line
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tusk/tusk]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
