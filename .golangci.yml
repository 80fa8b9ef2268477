version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions: [fmt.Fprintf, fmt.Fprintln] # reports, where nothing can be done
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
