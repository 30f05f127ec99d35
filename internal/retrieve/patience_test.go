package retrieve

import (
	"testing"
	"time"
)

func TestWhenANodeIsLateAndSettled(t *testing.T) {
	const window = 10 * time.Second
	for name, test := range map[string]struct {
		node          nodeProgress
		seconds       time.Duration
		late, settled bool
	}{
		"waiting for its turn":                        {nodeProgress{stage: queued, notReady: true}, 600, false, false},
		"starting as usual":                           {nodeProgress{stage: starting}, 2, false, false},
		"not Ready":                                   {nodeProgress{stage: starting, notReady: true}, 0, true, false},
		"slow to start":                               {nodeProgress{stage: starting}, 5, true, false},
		"still being looked at":                       {nodeProgress{stage: starting, look: looking}, 25, true, false},
		"stuck, for a known cause":                    {nodeProgress{stage: starting, look: foundCause}, 15, true, true},
		"perhaps only pulling the image":              {nodeProgress{stage: starting, look: foundNothing}, 15, true, false},
		"stuck, for no known cause":                   {nodeProgress{stage: starting, look: foundNothing}, 23, true, true},
		"stuck, and beyond the number of early looks": {nodeProgress{stage: starting}, 23, true, true},
		"slow to start, with a kubelet that answers":  {nodeProgress{stage: starting, look: foundAlive}, 60, true, false},
		"never starting, with a kubelet that answers": {nodeProgress{stage: starting, look: foundAlive}, 91, true, true},
		"not Ready, with a kubelet that answers":      {nodeProgress{stage: starting, look: foundAlive, notReady: true}, 23, true, true},
		"slow to end, with a kubelet that answers":    {nodeProgress{stage: collecting, look: foundAlive}, 91, true, false},
		"slow to answer, with a cause from outside":   {nodeProgress{stage: collecting, look: foundCause}, 22, true, false},
		"not answering, with a cause from outside":    {nodeProgress{stage: collecting, look: foundCause}, 28, true, true},
		"started after all":                           {nodeProgress{stage: collecting, look: foundCause}, 12, false, false},
		"slow to end":                                 {nodeProgress{stage: collecting, look: foundNothing}, 60, true, false},
		"not Ready, and not ending":                   {nodeProgress{stage: collecting, look: foundNothing, notReady: true}, 29, true, true},
		"never ending":                                {nodeProgress{stage: collecting, look: foundNothing}, 101, true, true},
		"ended during the look":                       {nodeProgress{stage: ended, look: looking}, 0, false, true},
	} {
		now := test.node.since.Add(test.seconds * time.Second)
		if late, settled := test.node.late(window, now), test.node.settled(window, now); late != test.late || settled != test.settled {
			t.Errorf("%s: late is %v and settled %v, want %v and %v", name, late, settled, test.late, test.settled)
		}
	}
}
