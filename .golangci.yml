version: "2"

run:
  build-tags: [browser, s3, deploy, faults, limits]

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [cancelled]
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|NewTimer|NewTicker)$
          msg: pure code is told the time
    depguard:
      rules:
        logging:
          deny:
            - { pkg: log$, desc: log through go-hclog }
            - { pkg: log/slog, desc: log through go-hclog }
        raft:
          files: ["!**/server/consensus/**"]
          deny:
            - { pkg: github.com/hashicorp/raft, desc: only consensus imports raft }
        api:
          files: ["**/api/*.go"]
          deny:
            - { pkg: github.com/jobtracker/jobtracker/fsm, desc: api imports nothing of ours }
            - { pkg: github.com/jobtracker/jobtracker/server, desc: api imports nothing of ours }
            - { pkg: github.com/jobtracker/jobtracker/tracker, desc: api imports nothing of ours }
            - { pkg: github.com/jobtracker/jobtracker/client, desc: api imports nothing of ours }
            - { pkg: github.com/jobtracker/jobtracker/internal, desc: api imports nothing of ours }
        fsm:
          files: ["**/fsm/*.go"]
          deny:
            - { pkg: github.com/jobtracker/jobtracker/server, desc: fsm knows only api }
            - { pkg: github.com/jobtracker/jobtracker/tracker, desc: fsm knows only api }
            - { pkg: github.com/jobtracker/jobtracker/client, desc: fsm knows only api }
            - { pkg: github.com/jobtracker/jobtracker/internal, desc: fsm knows only api }
        pure:
          files: ["**/fsm/*.go", "**/server/scheduler/*.go", "**/server/dispatch/*.go", "**/tracker/ledger/*.go", "!$test"]
          deny:
            - { pkg: os, desc: pure code does no I/O }
            - { pkg: net$, desc: pure code does no I/O }
            - { pkg: math/rand, desc: pure code has no randomness }
            - { pkg: crypto/rand, desc: pure code has no randomness }
            - { pkg: github.com/jobtracker/jobtracker/server$, desc: imports run one way }
        servers:
          files: ["**/server/**", "!$test"]
          deny:
            - { pkg: github.com/jobtracker/jobtracker/internal/storage, desc: servers never touch job data }
            - { pkg: github.com/jobtracker/jobtracker/tracker, desc: servers know trackers only through api }
        outside:
          files: ["**/tracker/**", "**/client/**", "**/internal/**", "!$test"]
          deny:
            - { pkg: github.com/jobtracker/jobtracker/fsm, desc: trackers and clients know only api }
            - { pkg: github.com/jobtracker/jobtracker/server, desc: trackers and clients know only api }
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^(fsm|server/scheduler|server/dispatch|tracker/ledger)/
      - linters: [forbidigo]
        path: _test\.go$

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
