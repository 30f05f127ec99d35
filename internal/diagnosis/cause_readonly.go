package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// ReadOnlyDisk is a file system that the daemons must write to, and cannot.
const ReadOnlyDisk FindingKind = "ReadOnlyDisk"

var readOnlyDisk = Rule{
	Name: ReadOnlyDisk, Family: Hang,
	Doc:      "A file system that holds one of the daemons' folders is mounted read-only.",
	Needs:    []Need{needsFileSystems},
	Explains: also(breakage, StuckStop),
	Check:    OnNode(findReadOnlyDisks),
}

func findReadOnlyDisks(e *analysis.Examination) (result Result) {
	for _, fs := range e.Census.FileSystems.FileSystems {
		if fs.ReadOnly && len(fs.Holds) > 0 {
			result.add(caused(blameNamed(v1alpha2.CulpritMount, fs.Path).cause(
				fmt.Sprintf("is read-only, so nothing can be written to %s.", words.SomeOf(fs.Holds)),
				"The kernel does that after a disk error. Drain the node, and check the disk before you mount it for writing again.",
				append([]Evidence{cite(e, artifact.CensusFileSystems, fmt.Sprintf("it is %s on %s", fs.Type, fs.Source))}, citeLog(e, "", "read-only", "I/O error")...)...)))
		}
	}
	return result
}
