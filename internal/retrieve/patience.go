package retrieve

import "time"

// These times let a stuck node answer within 30 s of a diagnosis of 10 s. They are all by this
// machine's clock, which may not be the cluster's.
const (
	// usualStart is how long a healthy node takes to start a pod, at most.
	usualStart = 4 * time.Second
	// startPatience is how long a pod may take to start, if an early look has found no cause.
	startPatience = 22 * time.Second
	// usualEnd and endPatience are the same for the time from the window's end to a runner's answer.
	usualEnd    = 8 * time.Second
	endPatience = 18 * time.Second
	// slowPatience takes the place of both for a Ready node that shows no cause, if its kubelet answers or its runner has
	// started. That node is slow, or is pulling the runner's image, and only its own files can give an answer.
	slowPatience = 90 * time.Second
	// peerPatience is how long the peers may take after the other nodes.
	peerPatience = 2 * time.Second
)

// stage is how far a node's own collection is.
type stage int

const (
	queued stage = iota
	starting
	collecting
	ended
)

// lookState is how far a node's early look is.
type lookState int

const (
	notLooked lookState = iota
	looking
	foundNothing
	// foundAlive is a look at a kubelet that answered, and showed no cause.
	foundAlive
	foundCause
)

// nodeProgress is what an Inquiry knows of one node.
type nodeProgress struct {
	stage stage
	// since is when the stage was first seen.
	since time.Time
	// startTook is how long its runner took to start.
	startTook time.Duration
	notReady  bool
	look      lookState
}

// late reports whether the node takes longer than a healthy one would, and so is worth an early look.
func (n nodeProgress) late(window time.Duration, now time.Time) bool {
	switch n.stage {
	case starting:
		return n.notReady || now.Sub(n.since) >= usualStart
	case collecting:
		return now.Sub(n.since) >= window+usualEnd
	default:
		return false
	}
}

// settled reports whether there is no more to wait for from the node.
func (n nodeProgress) settled(window time.Duration, now time.Time) bool {
	switch {
	case n.stage == ended:
		return true
	case !n.late(window, now) || n.look == looking:
		return false
	case n.look == foundCause && n.stage == starting:
		// A runner that has started is still waited for, as its files show a deeper cause than a look from outside can.
		return true
	case n.look == foundAlive && !n.notReady && n.stage == starting:
		return now.Sub(n.since) >= slowPatience
	case n.look != foundCause && !n.notReady && n.stage == collecting:
		return now.Sub(n.since) >= window+slowPatience
	case n.stage == starting:
		return now.Sub(n.since) >= startPatience
	default:
		return now.Sub(n.since) >= window+endPatience
	}
}
