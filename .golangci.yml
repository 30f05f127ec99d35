version: "2"
run:
  allow-parallel-runners: true
  build-tags: [bench, devcluster, diagnosis]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - ginkgolinter
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # Each line of the table in docs/architecture.md imports only the lines below it. So each rule
    # keeps a package from all files but its own and those of the lines above. Tests may import anything.
    depguard:
      rules:
        cli:
          files: [$all, "!$test", "!${base-path}/{cmd,e2e,hack,config,internal/cli}/**"]
          deny: [{pkg: github.com/nodeobs/node-observability-operator/internal/cli}]
        controllers:
          files: [$all, "!$test", "!${base-path}/{cmd,e2e,hack,config,internal/cli,controllers}/**"]
          deny: [{pkg: github.com/nodeobs/node-observability-operator/controllers}]
        runner:
          files: [$all, "!$test", "!${base-path}/{cmd,e2e,hack,config,internal/cli,controllers,runner}/**"]
          deny: [{pkg: github.com/nodeobs/node-observability-operator/runner}]
        redact:
          files: [$all, "!$test", "!${base-path}/{cmd,e2e,hack,config,internal/cli,controllers,runner,internal/redact}/**"]
          deny: [{pkg: github.com/nodeobs/node-observability-operator/internal/redact}]
        retrieve:
          files: [$all, "!$test", "!${base-path}/{cmd,e2e,hack,config,internal/cli,controllers,runner,internal/redact,internal/retrieve}/**"]
          deny: [{pkg: github.com/nodeobs/node-observability-operator/internal/retrieve}]
        report:
          files: [$all, "!$test", "!${base-path}/{cmd,e2e,hack,config,internal/cli,controllers,runner,internal/redact,internal/retrieve,internal/report}/**"]
          deny: [{pkg: github.com/nodeobs/node-observability-operator/internal/report}]
        diagnosis:
          files: [$all, "!$test", "!${base-path}/{cmd,e2e,hack,config,internal/cli,controllers,runner,internal/redact,internal/retrieve,internal/report,internal/diagnosis}/**"]
          deny: [{pkg: github.com/nodeobs/node-observability-operator/internal/diagnosis}]
        analysis:
          files: [$all, "!$test", "!${base-path}/{cmd,e2e,hack,config,internal/cli,controllers,runner,internal/redact,internal/retrieve,internal/report,internal/diagnosis,internal/analysis}/**"]
          deny: [{pkg: github.com/nodeobs/node-observability-operator/internal/analysis}]
        evidence:
          files: [$all, "!$test", "!${base-path}/{cmd,e2e,hack,config,internal/cli,controllers,runner,internal/redact,internal/retrieve,internal/report,internal/diagnosis,internal/analysis,internal/evidence}/**"]
          deny: [{pkg: github.com/nodeobs/node-observability-operator/internal/evidence}]
        bundle:
          files: [$all, "!$test", "!${base-path}/{cmd,e2e,hack,config,internal/cli,controllers,runner,internal/redact,internal/retrieve,internal/report,internal/diagnosis,internal/analysis,internal/evidence,internal/bundle}/**"]
          deny: [{pkg: github.com/nodeobs/node-observability-operator/internal/bundle}]
        store:
          files: [$all, "!$test", "!${base-path}/{cmd,e2e,hack,config,internal/cli,controllers,runner,internal/redact,internal/retrieve,internal/report,internal/diagnosis,internal/analysis,internal/evidence,internal/bundle,internal/store,internal/protocol,internal/admission,internal/kube,internal/nodepod}/**"]
          deny: [{pkg: github.com/nodeobs/node-observability-operator/internal/store}]
        protocol:
          files: [$all, "!$test", "!${base-path}/{cmd,e2e,hack,config,internal/cli,controllers,runner,internal/redact,internal/retrieve,internal/report,internal/diagnosis,internal/analysis,internal/evidence,internal/bundle,internal/store,internal/protocol,internal/admission,internal/kube,internal/nodepod}/**"]
          deny: [{pkg: github.com/nodeobs/node-observability-operator/internal/protocol}]
        artifact:
          files: [$all, "!$test", "!${base-path}/{cmd,e2e,hack,config,internal/cli,controllers,runner,internal/redact,internal/retrieve,internal/report,internal/diagnosis,internal/analysis,internal/evidence,internal/bundle,internal/store,internal/protocol,internal/artifact}/**"]
          deny: [{pkg: github.com/nodeobs/node-observability-operator/internal/artifact}]
        offline:
          files: ["${base-path}/internal/{diagnosis,analysis,evidence,bundle,protocol,artifact,words}/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: a diagnosis is a function of the files alone}
            - {pkg: sigs.k8s.io/controller-runtime, desc: a diagnosis is a function of the files alone}
            - {pkg: github.com/minio, desc: a diagnosis is a function of the files alone}
            - {pkg: github.com/spf13, desc: flags belong to the verbs}
            - {pkg: github.com/nodeobs/node-observability-operator/internal/store, desc: a diagnosis is a function of the files alone}
            - {pkg: github.com/nodeobs/node-observability-operator/internal/kube, desc: a diagnosis is a function of the files alone}
        reconcilers:
          files: ["${base-path}/controllers/*/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/nodeobs/node-observability-operator/controllers/internal
            - github.com/nodeobs/node-observability-operator/controllers/trigger/internal
          deny: [{pkg: github.com/nodeobs/node-observability-operator/controllers, desc: what two reconcilers share is in controllers/internal}]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowedPackages: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
  exclusions:
    # Leaves out the errors of Close and of printing.
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/nodeobs/node-observability-operator]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
