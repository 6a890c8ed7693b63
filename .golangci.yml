version: "2"

run:
  build-tags: [real]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errname
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      # Whether a failed check should stop the test is the author's call.
      disable: [require-error]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/holdfast/holdfast]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
