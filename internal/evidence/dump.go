package evidence

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// maxGoroutines is more than fit in the largest dump that Go writes.
const maxGoroutines = 500_000

var (
	errNoDump       = errors.New("it is not a goroutine dump")
	errDumpTooLarge = fmt.Errorf("it is over the limit of %d goroutines, or of %d frames", maxGoroutines, maxFrames)
)

// Goroutine is one entry of a dump.
type Goroutine struct {
	ID    uint64
	State string
	// Minutes is how long it has waited. Go reports only a minute or more.
	Minutes int
	// Functions are innermost first.
	Functions []string
}

// Dumps are those of a daemon's goroutine dumps that can be used.
type Dumps struct {
	// All has each dump's goroutines, oldest dump first.
	All [][]Goroutine
	// LastFile is the last dump's, within the node's folder.
	LastFile string
	// Window is the least time between the first dump and the last.
	Window time.Duration
}

// ReadDumps reads a daemon's goroutine dumps.
func ReadDumps(r *bundle.Reader, daemon artifact.Daemon) (d Dumps) {
	var first, last int
	for n := 1; n <= artifact.DumpsPerDaemon; n++ {
		file := artifact.StacksFile(daemon, n)
		r.Load(file, bundle.MaxFileSize, func(data []byte) error {
			goroutines, err := ParseDump(string(data))
			if err == nil {
				d.All, d.LastFile = append(d.All, goroutines), file
				first, last = cmp.Or(first, n), n
			}
			return err
		})
	}
	d.Window = dumpsWindow(r, daemon, first, last)
	return d
}

// ParseDump reads the text of goroutine?debug=2, or of a runtime's answer to SIGUSR1.
// It passes over lines that it does not know, since each Go release adds some, and
// keeps what precedes a cut.
func ParseDump(text string) ([]Goroutine, error) {
	var (
		goroutines []Goroutine
		// inStack is false between goroutines, and after a stack's "created by".
		inStack bool
		names   = map[string]string{}
		frames  int
	)
	for line := range strings.Lines(text) {
		if len(goroutines) > maxGoroutines || frames > maxFrames {
			return nil, errDumpTooLarge
		}
		line = strings.TrimRight(line, "\r\n")
		if g, ok := parseHeader(line); ok {
			goroutines, inStack = append(goroutines, g), true
			continue
		}
		if line == "" || strings.HasPrefix(line, "created by ") {
			inStack = false
		}
		if name, ok := parseCall(line); ok && inStack {
			frames++
			// A copy, so that a result does not keep the whole dump in memory.
			if names[name] == "" {
				names[name] = strings.Clone(name)
			}
			if g := &goroutines[len(goroutines)-1]; len(g.Functions) < maxDepth {
				g.Functions = append(g.Functions, names[name])
			}
		}
	}
	if len(goroutines) == 0 {
		return nil, errNoDump
	}
	return goroutines, nil
}

// parseHeader reads a line such as "goroutine 7 [select, 2 minutes, locked to thread]:".
func parseHeader(line string) (g Goroutine, ok bool) {
	rest, ok := strings.CutPrefix(line, "goroutine ")
	if !ok || !strings.HasSuffix(rest, ":") {
		return g, false
	}
	number, _, _ := strings.Cut(rest, " ")
	id, err := strconv.ParseUint(number, 10, 64)
	_, rest, opened := strings.Cut(rest, "[")
	rest, _, closed := strings.Cut(rest, "]")
	if err != nil || !opened || !closed {
		return g, false
	}
	rest, _, _ = strings.Cut(rest, " labels:")
	state, rest, _ := strings.Cut(rest, ", ")
	g = Goroutine{ID: id, State: strings.Clone(state)}
	if number, _, found := strings.Cut(rest, " minutes"); found {
		minutes, _ := strconv.Atoi(number) // Without a number, the wait is unknown.
		g.Minutes = max(minutes, 0)
	}
	return g, true
}

// parseCall reads a line such as "sync.(*Mutex).Lock(0xc000010000)".
func parseCall(line string) (function string, ok bool) {
	arguments := strings.LastIndexByte(line, '(')
	if arguments < 1 || line[0] == '\t' || !strings.HasSuffix(line, ")") {
		return "", false
	}
	return line[:arguments], true
}
