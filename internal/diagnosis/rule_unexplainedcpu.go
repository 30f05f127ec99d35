package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// UnexplainedCPU is a daemon that uses much more CPU than its profile shows.
const UnexplainedCPU FindingKind = "UnexplainedCPU"

var unexplainedCPU = Rule{
	Name: UnexplainedCPU,
	Doc:  "/proc shows twice the profile's CPU, and 0.25 cores more. With the profile NodeCPU, it says where the rest went.",
	Needs: []Need{{
		What:   "a CPU profile that spans two readings of /proc",
		InNode: func(e *analysis.Examination) bool { return len(measuredBothWays(e.Node)) > 0 },
	}},
	Check: OnNode(findUnexplainedCPU),
}

const (
	// /proc must show unexplainedRatio times the profile's CPU, and unexplainedCores more.
	unexplainedRatio = 2
	unexplainedCores = 0.25
	// minProfiledShare is how much of the window a profile must cover to be expected to explain it.
	minProfiledShare = 0.75
)

// measuredBothWays returns the daemons whose CPU is known from /proc and from a profile of about the same time.
func measuredBothWays(node *analysis.Node) (daemons []artifact.Daemon) {
	for _, daemon := range analysis.Daemons {
		profiled, ok := node.Measure(analysis.Source{Daemon: daemon, Kind: analysis.CPU})
		if ok && node.Daemons[daemon].UserCores != nil && profiled.Seconds >= minProfiledShare*node.FactsWindow.Seconds() {
			daemons = append(daemons, daemon)
		}
	}
	return daemons
}

func findUnexplainedCPU(e *analysis.Examination) (result Result) {
	for _, name := range measuredBothWays(e.Node) {
		daemon := e.Daemons[name]
		system, profiled := *daemon.SystemCores, daemon.Profiles[analysis.CPU].Value
		used := *daemon.UserCores + system
		if used < unexplainedRatio*profiled || used-profiled < unexplainedCores {
			continue
		}
		f := Finding{
			Daemon: name, File: e.Folder.Path(artifact.FactsFile(artifact.After)),
			Value: used, Baseline: profiled, Unit: analysis.Cores,
			Message: fmt.Sprintf("/proc shows %s on %s using %s, %s of it in the kernel, but its profile explains only %s.",
				name, e.Name, analysis.Cores.Format(used), analysis.Fraction.Format(system/used), analysis.Cores.Format(profiled)),
		}
		f.addTheRest(e, daemon.Profiles[analysis.CPU])
		result.Findings = append(result.Findings, f)
	}
	return result
}

// addTheRest says where the time went that the daemon's own profile lacks, by the kernel's samples.
func (f *Finding) addTheRest(e *analysis.Examination, profile analysis.Measure) {
	if profile.Sampled {
		f.Message += " The profile was sampled through the kernel, so the rest was used just outside its window, or its samples were lost."
		return
	}
	if e.Samples == nil {
		f.Message += " To see the rest, take the profile NodeCPU."
		return
	}
	sampled := e.Samples.OfDaemon(f.Daemon)
	f.Message += fmt.Sprintf(" The kernel's samples show %s", analysis.Cores.Format(sampled.Cores))
	if sampled.Cores-f.Baseline < (f.Value-f.Baseline)/2 {
		f.Message += ", so most of the rest was used just outside their window, or its samples were lost."
		return
	}
	f.File = e.Folder.Path(analysis.NodeCPU.File())
	f.Subsystem, f.Share = analysis.LargestExcess(sampled.Subsystems, profile.Subsystems)
	busiest := sampled.Busiest(f.Subsystem)
	f.Function = busiest.Name
	f.Message += fmt.Sprintf(", and %s of the rest is in %s. The busiest function there is %s, with %s.",
		analysis.Fraction.Format(f.Share), f.Subsystem, analysis.ShortName(busiest.Name), analysis.Cores.Format(busiest.Value))
}
