version: "2"

run:
  build-tags: [long]
  relative-path-mode: gomod

formatters:
  enable: [gofumpt, gci]
  settings:
    gofumpt:
      module-path: terrace
    gci:
      sections: [standard, default, localmodule]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: all
  disable:
    # Covered by another linter.
    - cyclop # gocognit
    - gocyclo # gocognit
    - maintidx # gocognit and funlen
    - nestif # gocognit
    - gomodguard # depguard
    - gomodguard_v2 # depguard
    - errchkjson # errcheck

    # For libraries that Terrace does not use.
    - arangolint # ArangoDB
    - clickhouselint # ClickHouse
    - ginkgolinter # Ginkgo
    - protogetter # protocol buffers
    - rowserrcheck # database/sql; queries go through sqlc and pgx
    - spancheck # OpenTelemetry
    - sqlclosecheck # database/sql
    - zerologlint # zerolog

    # Style preferences, or mostly false positives.
    - canonicalheader # forges document their own spelling, such as X-GitHub-Event
    - contextcheck # slow, and cleanup deliberately outlives its caller's context
    - dupl # forge adapters and test tables are similar without sharing logic
    - embeddedstructfieldcheck # blank lines are the author's choice
    - err113 # most errors are only displayed; those that callers inspect have types
    - exhaustruct # zero values are valid by design
    - exhaustruct_v5 # likewise
    - funcorder # functions are in call order, not grouped by visibility
    - gochecknoglobals # tables, embedded files and sync.OnceValue are globals
    - goconst # a constant for each repeated HCL key or test literal reduces readability
    - godox # its keywords occur in ordinary prose
    - gosmopolitan # tests deliberately use non-Latin scripts
    - inamedparam # a parameter's type is often sufficient
    - interfacebloat # vcs.Forge covers the whole forge API that Terrace uses
    - ireturn # constructors choose among forges, and libraries return interfaces
    - mnd # 0o600 and 2 are clearer than names for them
    - nilnil # an absent value is not an error
    - nlreturn # blank lines are the author's choice
    - noinlineerr # `if err := …` keeps the error's scope small
    - nonamedreturns # names document results, and deferred calls set them
    - perfsprint # fmt is clearer, and benchmarks identify the hot paths
    - prealloc # likewise
    - tagalign # kong's tags are too long to align
    - tagliatelle # external formats define the JSON and YAML keys
    - testpackage # a test of unexported code is in the same package
    - tparallel # the steps of a scenario are sequential subtests
    - unqueryvet # sqlc expands SELECT * when it generates
    - varnamelen # short names suit short scopes
    - wsl # blank lines are the author's choice
    - wsl_v5 # likewise

  settings:
    # Imports go from entry points to application to adapters to domain, never back. Application packages call the
    # adapters' concrete types, because most have one implementation. A package name is a prefix unless it ends with $.
    # In lax mode, an entry of allow overrides a shorter entry of deny.
    depguard:
      rules:
        everywhere:
          deny:
            - {pkg: github.com/gruntwork-io/terragrunt, desc: its packages execute code while they parse}
            - {pkg: github.com/pkg/errors, desc: use the standard errors package}
        production:
          files: ["!$test", "!**/internal/testutil/**", "!**/internal/demo/**", "!**/*test/**", "!**/conformance/**"]
          deny:
            - {pkg: terrace/internal/testutil, desc: test helpers must not be linked into the binary}
            - {pkg: github.com/stretchr/testify, desc: test libraries must not be linked into the binary}
        domain:
          list-mode: strict
          files:
            - ${base-path}/internal/{command,gitid,notification,outputs,pullrequest}/**.go
            - ${base-path}/internal/{requirements,rollout,rules,taint,tfplan,unit}/**.go
            - ${base-path}/vcs/codeowners/**.go
            - "!${base-path}/internal/outputs/outputstest/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/agext/levenshtein
            - github.com/bmatcuk/doublestar
            - github.com/hashicorp/hcl
            - github.com/hmarr/codeowners
            - terrace/internal/command
            - terrace/internal/gitid
            - terrace/internal/notification
            - terrace/internal/outputs
            - terrace/internal/pullrequest
            - terrace/internal/requirements
            - terrace/internal/rollout
            - terrace/internal/rules
            - terrace/internal/taint
            - terrace/internal/tfplan
            - terrace/internal/unit
            - terrace/vcs$
            - terrace/vcs/codeowners
          deny:
            - {pkg: os, desc: the domain performs no I/O}
            - {pkg: net/http, desc: the domain performs no I/O}
            - {pkg: syscall, desc: the domain performs no I/O}
        adapters:
          list-mode: lax
          files:
            - ${base-path}/internal/{api,config,embeddedpg,encryption,executor,git,metrics,notify}/**.go
            - ${base-path}/internal/{policy,render,retryafter,store,view,webhooksig}/**.go
            - ${base-path}/{locks,migrations,planner,runner,vcs,webhook}/**.go
            - "!$test"
          allow:
            - terrace/internal/api
            - terrace/internal/command
            - terrace/internal/config
            - terrace/internal/encryption
            - terrace/internal/git
            - terrace/internal/metrics
            - terrace/internal/notification
            - terrace/internal/notify
            - terrace/internal/outputs
            - terrace/internal/pullrequest
            - terrace/internal/render
            - terrace/internal/requirements
            - terrace/internal/retryafter
            - terrace/internal/rollout
            - terrace/internal/rules
            - terrace/internal/store
            - terrace/internal/taint
            - terrace/internal/tfplan
            - terrace/internal/unit
            - terrace/internal/view
            - terrace/internal/webhooksig
            - terrace/locks
            - terrace/planner
            - terrace/runner
            - terrace/vcs
            - terrace/webhook
          deny:
            - {pkg: terrace/, desc: an adapter imports only the domain and other adapters}
        application:
          list-mode: lax
          files:
            - ${base-path}/internal/{analysis,execution,localplan,publish,reconcile,repository,service,worker}/**.go
            - "!$test"
          allow:
            - terrace/internal/analysis
            - terrace/internal/api
            - terrace/internal/command
            - terrace/internal/config/repoconfig
            - terrace/internal/config/serverrules
            - terrace/internal/execution
            - terrace/internal/executor
            - terrace/internal/git
            - terrace/internal/metrics
            - terrace/internal/notification
            - terrace/internal/notify
            - terrace/internal/outputs
            - terrace/internal/policy
            - terrace/internal/publish
            - terrace/internal/pullrequest
            - terrace/internal/reconcile
            - terrace/internal/render
            - terrace/internal/repository
            - terrace/internal/requirements
            - terrace/internal/rollout
            - terrace/internal/rules
            - terrace/internal/service
            - terrace/internal/store
            - terrace/internal/taint
            - terrace/internal/tfplan
            - terrace/internal/unit
            - terrace/internal/view
            - terrace/locks
            - terrace/planner
            - terrace/runner
            - terrace/vcs$
            - terrace/vcs/codeowners
          deny:
            - {pkg: terrace/, desc: "the application imports no entry point, server setting or forge client"}
        planner:
          files: ["${base-path}/planner/**"]
          deny:
            - &runner {pkg: terrace/runner, desc: "planner, runner, locks and vcs do not import each other"}
            - &locks {pkg: terrace/locks, desc: "planner, runner, locks and vcs do not import each other"}
            - &vcs {pkg: terrace/vcs, desc: "planner, runner, locks and vcs do not import each other"}
            - &store {pkg: terrace/internal/store, desc: this package must not depend on the store}
            - &pgx {pkg: github.com/jackc/pgx, desc: this package has no database}
        runner:
          files: ["${base-path}/runner/**"]
          deny:
            - &planner {pkg: terrace/planner, desc: "planner, runner, locks and vcs do not import each other"}
            - *locks
            - *vcs
            - *store
            - *pgx
        locks:
          files: ["${base-path}/locks/**"]
          deny: [*planner, *runner, *vcs, *store]
        vcs:
          files: ["${base-path}/vcs/**"]
          deny: [*planner, *runner, *locks, *store, *pgx]
        github:
          files: ["!${base-path}/vcs/github/**"]
          deny:
            - {pkg: github.com/google/go-github, desc: only vcs/github calls the GitHub API}
        gitlab:
          files: ["!${base-path}/vcs/gitlab/**"]
          deny:
            - {pkg: gitlab.com/gitlab-org/api, desc: only vcs/gitlab calls the GitLab API}
        gitea:
          files: ["!${base-path}/vcs/gitea/**", "!${base-path}/internal/testutil/giteatest/**"]
          deny:
            - {pkg: code.gitea.io/sdk, desc: only vcs/gitea and giteatest call the Gitea API}
    errcheck:
      exclude-functions:
        - (github.com/jackc/pgx/v5.Tx).Rollback # deferred, and a no-op after Commit
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - {pattern: '^print(ln)?$', msg: remove debug output}
    funlen:
      lines: 70
      statements: 45
    gocognit:
      min-complexity: 25
    gosec:
      excludes:
        - G101 # reports the names of settings and headers as secrets
        - G104 # errcheck reports unchecked errors
        - G115 # counts and IDs are converted between int, int32 and int64 at the database and the forges
        - G117 # reports every field named like a token
        - G122 # trees that a repository controls are walked through os.Root
        - G125 # the parts of these URLs are parsed names and versions, or the kinds of forge
        - G204 # Terrace runs programs by design, and passes no argument through a shell
        - G301 # checkouts and tools keep the usual modes inside a private data directory
        - G302 # likewise
        - G304 # Terrace reads files at computed paths by design
        - G306 # as G301
        - G404 # jitter and seeded tests need no secure randomness
        - G702 # the slow taint analysis behind G204
        - G703 # the same for G304
        - G704 # the operator chooses the forges and mirrors that are called
        - G706 # slog quotes what it logs
    lll:
      line-length: 140
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
    paralleltest:
      ignore-missing-subtests: true # the steps of a scenario are sequential subtests
    recvcheck:
      exclusions: ["*.UnmarshalText", "*.UnmarshalJSON", "*.UnmarshalYAML", "*.Scan", "*.Decode"]
    usetesting:
      os-create-temp: false
    wrapcheck:
      # Terrace's own errors already name the failed operation, as do those of os (the path) and of a context.
      ignore-package-globs: [terrace/*, os, io, io/fs, path/filepath, cmp, context, golang.org/x/sync/*]
      extra-ignore-sigs: [pgx/v5.BeginFunc(, pgx/v5.BeginTxFunc(, .RoundTrip(, .Write(, .Read(, .Close(, .Err(, fmt.Fprint, river.Job]
      ignore-interface-regexps: ['^vcs\.']

  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests and their helpers contain long fixtures, and fail immediately instead of returning errors.
      - path: (_test\.go$|^internal/testutil/)
        linters: [containedctx, dogsled, dupword, forcetypeassert, funlen, gosec, lll, musttag, noctx, unparam, wrapcheck]
      # A struct tag cannot be split across lines.
      - source: '`.*(help|env):"'
        linters: [lll]
