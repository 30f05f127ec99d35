package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// DeadMount is a mount whose server does not answer, or is gone.
const DeadMount FindingKind = "DeadMount"

var deadMount = Rule{
	Name: DeadMount, Family: Hang,
	Doc:      "`statfs` on a mount does not return, takes 1 s at both readings, or fails at both.",
	Needs:    []Need{needsFileSystems},
	Explains: also(stall, StuckTool, StuckDriver, SlowTool, PressureOutlier),
	Check:    OnNode(findDeadMounts),
}

const slowAnswerSeconds = 1

func findDeadMounts(e *analysis.Examination) (result Result) {
	for _, fs := range e.Census.FileSystems.FileSystems {
		var fault string
		switch {
		case fs.Hung:
			fault = "does not answer"
		case fs.Error != "":
			fault = "fails: " + fs.Error
		case fs.AnswerSeconds >= slowAnswerSeconds:
			fault = "takes " + analysis.Seconds.Format(fs.AnswerSeconds) + " to answer"
		default:
			continue
		}
		b := blameNamed(v1alpha2.CulpritMount, fs.Path)
		// All mounts of one server fail together.
		server, _, remote := strings.Cut(fs.Source, ":")
		if remote {
			b.group = "server " + server
		}
		message := fmt.Sprintf("The %s mount %s %s.", fs.Type, fs.Path, fault)
		if pod := e.Census.Pod(fs.PodUID); pod != nil {
			message += fmt.Sprintf(" It is a volume of %s.", pod)
		}
		source := cmp.Or(fs.Source, "its server")
		if process := e.Census.Process(fs.ServerPID); process != nil {
			source = blameProcess(e.Census, process).who
			message += fmt.Sprintf(" %s serves it.", source)
		}
		backing := slices.Concat(
			[]Evidence{cite(e, artifact.CensusFileSystems, fmt.Sprintf("statfs on it was watched for %s; its source is %s", analysis.Seconds.Format(fs.AnswerSeconds), source))},
			citeBlocked(e, e.Blocked), citeWaitingCalls(e))
		if remote {
			backing = append(backing, citeLog(e, "", "server "+server)...)
		}
		result.add(caused(b.causeThat(message,
			fmt.Sprintf("Bring %s back. If it is gone for good, detach the mount on the node: %s", source, shell.Command("umount", "-f", "-l", fs.Path)), backing...,
		).containedIf(!fs.Hung && fs.AnswerSeconds < slowAnswerSeconds && len(fs.Holds) == 0))) // One that fails at once holds nobody up.
	}
	return result
}
