package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Zombies is a process that does not reap its children.
const Zombies FindingKind = "Zombies"

var zombies = Rule{
	Name: Zombies, Family: Exhaustion,
	Doc:   "A workload or a program has 200 children that ended and were not reaped.",
	Needs: []Need{needsProcesses},
	Check: OnNode(findZombies),
}

// manyZombies is far above the few that any parent has for a moment.
const manyZombies = 200

func findZombies(e *analysis.Examination) (result Result) {
	var unreaped shares
	for _, p := range e.Census.AllProcesses() {
		if p.Zombies.Now > 0 {
			unreaped.add(blameProcess(e.Census, &p), float64(p.Zombies.Now))
		}
	}
	for _, s := range unreaped.ranked() {
		if s.amount < manyZombies {
			break
		}
		remedy := "They go when their parent ends, and come back until it waits for its children. "
		if s.pod != nil {
			remedy = "Give the container an init that reaps, such as tini, or set shareProcessNamespace. They go when it restarts. "
		}
		says := fmt.Sprintf("the node has %s zombies in all", number(int64(unreaped.total)))
		if p := e.Census.Process(int(s.PID)); p != nil {
			says = fmt.Sprintf("%s is the parent of %s, and gained %d in the window", describe(p), number(p.Zombies.Now), p.Zombies.Growth)
		}
		result.add(caused(s.cause(fmt.Sprintf("has left %s zombie processes, each of which keeps a PID.", number(int64(s.amount))),
			remedy+s.look(), cite(e, artifact.CensusProcesses, says))))
	}
	return result
}
