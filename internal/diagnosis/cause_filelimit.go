package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// FileLimit is a process that can open no more files or sockets.
const FileLimit FindingKind = "FileLimit"

var fileLimit = Rule{
	Name: FileLimit, Family: Exhaustion,
	Doc:   "A process has 90% of the descriptors that it may have.",
	Needs: []Need{needsProcesses},
	Rises: []analysis.Quantity{analysis.OpenFiles},
	Check: OnNode(findFileLimits),
}

// sandboxedFiles is a limit so low that a program can only have set it on itself, to give up opening any.
const sandboxedFiles = 32

func findFileLimits(e *analysis.Examination) (result Result) {
	for _, p := range e.Census.AllProcesses() {
		if p.Files.Fullness() >= nearLimit && p.Files.Limit > sandboxedFiles {
			b := blameProcess(e.Census, &p)
			result.add(caused(b.cause(
				fmt.Sprintf("has %s files and sockets open, of the %s that it may have.", number(p.Files.Now), number(p.Files.Limit)),
				fmt.Sprintf("Fix the leak, or raise its limit if it needs that many. To see what they are, on the node: ls -l /proc/%d/fd", p.PID),
				cite(e, artifact.CensusProcesses, fmt.Sprintf("%s holds them, and gained %d in the window", describe(&p), p.Files.Growth))).containedIf(!analysis.IsMachinery(p.Role))))
		}
	}
	return result
}
