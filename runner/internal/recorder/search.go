package recorder

import "time"

const (
	// searchInterval is how often the daemons are searched for though both run. That mends a wrong
	// choice, such as Docker's containerd while the kubelet's was down.
	searchInterval = 10 * time.Minute
	// unseenInterval is for a daemon that has never been seen, which may be a runtime that we do not know.
	unseenInterval = time.Minute
	// searchShare bounds the CPU that goes to searches while a daemon is down, at one part in so many of a core.
	searchShare = 100
	// slowSearch is how long a search takes in which a read was given up on.
	slowSearch = 2500 * time.Millisecond
)

// search says when to search all processes for the daemons, which takes many times as long as reading them.
type search struct {
	underWay bool
	ended    time.Time
	// pause is the least time from the end of one search to the next.
	pause time.Duration
	// backoff doubles with each slow search. One can leave a thread in the kernel for good, and an agent lives for months.
	backoff time.Duration
}

// begin reports whether the caller, who wants a search in each interval, is to make one now. It must then call end.
func (s *search) begin(now time.Time, interval time.Duration) bool {
	if s.underWay || now.Sub(s.ended) < max(interval, s.pause) {
		return false
	}
	s.underWay = true
	return true
}

// end takes how long the search took, and how much CPU.
func (s *search) end(now time.Time, took, cost time.Duration) {
	if took < slowSearch {
		s.backoff = 0
	} else {
		s.backoff = max(2*s.backoff, time.Minute)
	}
	s.underWay, s.ended, s.pause = false, now, max(s.backoff, min(searchShare*cost, unseenInterval))
}
