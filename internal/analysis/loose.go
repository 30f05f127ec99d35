package analysis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// unmerged returns gaps for the loose files that a user could expect in a merge of one Source, and that are not in it.
func unmerged(run *bundle.Run, source Source) (gaps []bundle.Gap) {
	if run.Loose == nil {
		return nil
	}
	// One log can have the dumps of two daemons, so a file can be listed twice.
	told, mergedOn := map[string]bool{}, map[string]string{}
	for _, f := range run.Loose.Files {
		if f.Stored[source.File()] != nil {
			told[f.File], mergedOn[f.Node] = true, f.File
		}
	}
	if len(mergedOn) == 0 {
		return nil // Merge's error says what there is.
	}
	var ofOtherKinds []string
	for _, f := range run.Loose.Files {
		switch {
		case told[f.File]:
		case source.Kind == Goroutine && f.Daemon == source.Daemon && f.Kind == artifact.Stacks.Name:
			message := fmt.Sprintf("Left out: it is taken to be of the same process as %s, whose goroutines would count twice.", mergedOn[f.Node])
			if !f.Partial {
				message += " diff compares the two."
			}
			gaps = append(gaps, bundle.Gap{Node: f.Node, File: f.File, Reason: bundle.NotCollected, Message: message})
		case f.Named:
			ofOtherKinds = append(ofOtherKinds, f.File)
		}
		told[f.File] = true
	}
	if len(ofOtherKinds) > 0 {
		gaps = append(gaps, bundle.Gap{Reason: bundle.NotCollected, Message: fmt.Sprintf(
			"Left out what is no %s profile: %s. --target and --profile choose another.", source, words.SomeOf(ofOtherKinds))})
	}
	return gaps
}
