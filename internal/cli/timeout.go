package cli

import (
	"errors"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/words"
)

// exitTimedOut is the exit code when --timeout has passed. The program timeout uses the same.
const exitTimedOut = 124

var errTimedOut = errors.New("timed out")

// timeLimit is the value of --timeout. Zero is no limit.
type timeLimit time.Duration

func (*timeLimit) Type() string { return "duration" }

func (l *timeLimit) String() string {
	if *l == 0 {
		return ""
	}
	return words.Duration(time.Duration(*l))
}

func (l *timeLimit) Set(typed string) error {
	d, err := parseTime(typed)
	if err != nil || d < 0 {
		return errors.New("write a time such as 90s or 5m, or 0 for no limit")
	}
	*l = timeLimit(d)
	return nil
}

// start calls expire when the limit has passed, unless the function that it returns is called first.
func (l *timeLimit) start(expire func()) (stop func()) {
	if *l == 0 {
		return func() {}
	}
	timer := time.AfterFunc(time.Duration(*l), expire)
	return func() { timer.Stop() }
}
