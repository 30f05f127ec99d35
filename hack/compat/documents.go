package main

// document is JSON that leaves a program, and the Go type that it is encoded from in each tree.
// When a type is moved or renamed, change today. A document that the release lacks has no release.
type document struct{ name, release, today string }

var documents = []document{
	{"manifest.json", "internal/artifact.Manifest", "internal/artifact.Manifest"},
	{"run.json", "internal/artifact.Record", "internal/artifact.Record"},
	{"host facts", "internal/artifact.HostFacts", "internal/artifact.HostFacts"},
	{"host directory's claim", "internal/store/hostdir.claim", "internal/store/hostdir.claim"},

	{"runner's assignment", "internal/protocol.Assignment", "internal/protocol.Assignment"},
	{"runner's answer", "internal/protocol.Answer", "internal/protocol.Answer"},
	{"runner read shares", "internal/artifact.Share", "internal/artifact.Share"},
	{"runner read survey", "internal/artifact.File", "internal/artifact.File"},

	{"run -o json", "internal/cli.runResult", "internal/cli.runResult"},
	{"run --schedule -o json", "api/v1alpha2.NodeObservabilitySchedule", "api/v1alpha2.NodeObservabilitySchedule"},
	{"status and run --detach -o json", "api/v1alpha2.NodeObservabilityRun", "api/v1alpha2.NodeObservabilityRun"},
	{"list -o json", "api/v1alpha2.NodeObservabilityRunList", "api/v1alpha2.NodeObservabilityRunList"},
	{"get -o json", "internal/cli.getResult", "internal/cli.getResult"},
	{"list --from-bucket -o json", "internal/cli.storedRuns", "internal/cli.storedRuns"},
	{"version -o json", "internal/cli.versions", "internal/cli.versions"},
	{"doctor -o json", "internal/cli/doctor.Report", "internal/cli/doctor.Report"},
	{"report -o json", "internal/analysis.Report", "internal/diagnosis.Report"},
	{"report --schedule -o json", "internal/analysis.Trend", "internal/diagnosis.Trend"},
	{"diff -o json", "internal/analysis.Diff", "internal/analysis.Diff"},
}
