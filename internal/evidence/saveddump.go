package evidence

import (
	"bytes"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// containerd puts a dump between these in its log.
const beginMark, endMark = "BEGIN goroutine stack dump", "END goroutine stack dump"

const (
	// maxDumps bounds the dumps in one file. A daemon that keeps crashing logs many.
	maxDumps = 1000
	// maxFunctions bounds the different names in one file. A kubelet's dump has about a thousand.
	maxFunctions = 100_000
)

// SavedDump is one goroutine dump in a text that a person saved.
type SavedDump struct {
	Goroutines []Goroutine
	// Partial says that goroutines are known to be missing: the main one, or those after the place where the text was cut.
	Partial bool
}

// ParseSavedDumps finds the dumps in a file or a log, in their order. Unlike [ParseDump] it takes
// anything before each line, such as a journal's time and unit or a bug report's indent, and
// a dump that a logger has quoted on one line.
func ParseSavedDumps(text string) ([]SavedDump, error) {
	var (
		s              dumpSplitter
		inStack        bool
		names          = map[string]string{}
		frames, stacks int
	)
	for line := range linesOfLog(text) {
		if stacks > maxGoroutines || frames > maxFrames {
			return nil, errDumpTooLarge
		}
		if len(s.dumps) > maxDumps || len(names) > maxFunctions {
			return nil, fmt.Errorf("it is over the limit of %d dumps, or of %d different functions", maxDumps, maxFunctions)
		}
		line = strings.TrimSpace(line)
		if strings.Contains(line, beginMark) {
			s.end()
			s.awaitsEnd, inStack = true, false
		}
		if g, ok := headerAtEnd(line); ok {
			s.add(g)
			inStack, stacks = true, stacks+1
		} else if strings.Contains(line, endMark) {
			s.awaitsEnd, inStack = false, false
			s.end()
		} else if strings.Contains(line, "created by ") {
			inStack = false
		} else if name, ok := callAtEnd(line); ok && inStack {
			if frames++; names[name] == "" {
				names[name] = strings.Clone(name)
			}
			if g := &s.current[len(s.current)-1]; len(g.Functions) < maxDepth {
				g.Functions = append(g.Functions, names[name])
			}
		}
	}
	// The stack of every goroutine after the main one ends with who created it.
	if inStack && s.current[len(s.current)-1].ID > 1 {
		s.awaitsEnd = true
	}
	if s.end(); len(s.dumps) == 0 {
		return nil, errNoDump
	}
	return s.dumps, nil
}

// dumpSplitter divides a sequence of goroutines into dumps.
type dumpSplitter struct {
	dumps   []SavedDump
	current []Goroutine
	ids     map[uint64]bool
	// awaitsEnd says that the current dump began with beginMark, or stops within a stack.
	awaitsEnd bool
}

func (s *dumpSplitter) add(g Goroutine) {
	// No ID is twice in a dump. Each dump starts with the goroutine that wrote it, whose ID can be new.
	// A crash lists each thread's own stack as goroutine 0.
	if s.ids[g.ID] && g.ID != 0 {
		last := len(s.current) - 1
		writer := s.current[last]
		moves := last > 0 && writer.State == "running" && writer.ID != g.ID
		if moves {
			s.current = s.current[:last]
		}
		if s.end(); moves {
			s.add(writer)
		}
	}
	if s.ids == nil {
		s.ids = map[uint64]bool{}
	}
	s.current, s.ids[g.ID] = append(s.current, g), true
}

// end drops headers that no stack follows, as in a log's talk of a goroutine.
func (s *dumpSplitter) end() {
	if slices.ContainsFunc(s.current, func(g Goroutine) bool { return len(g.Functions) > 0 }) {
		s.dumps = append(s.dumps, SavedDump{Goroutines: s.current, Partial: s.awaitsEnd || !s.ids[1]})
	}
	*s = dumpSplitter{dumps: s.dumps}
}

// headerAtEnd is parseHeader for a line that may start with anything.
func headerAtEnd(line string) (Goroutine, bool) {
	if strings.HasSuffix(line, "]:") {
		if at := goroutineHeader.FindStringIndex(line); at != nil {
			return parseHeader(line[at[0]:])
		}
	}
	return Goroutine{}, false
}

// callAtEnd is parseCall for a line that may start with anything, and may be another program's in the same log.
func callAtEnd(line string) (function string, ok bool) {
	function, ok = parseCall(line)
	if !ok || strings.Trim(line[len(function)+1:len(line)-1], "0123456789abcdefx{},.?_ ") != "" {
		return "", false
	}
	prefix := strings.TrimRightFunc(function, func(r rune) bool { return !unicode.IsSpace(r) && r != '>' && r != ':' && r != '|' })
	function = function[len(prefix):]
	return function, strings.Contains(function, ".") || function == "panic"
}

func endsLine(r rune) bool { return r == '\n' || r == '\r' }

var (
	// unquoter undoes the escapes of logrus and JSON, and those of rsyslog.
	unquoter = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\"`, `"`, `\\`, `\`, "#012", "\n", "#011", "\t")
	// unitTag is how the journal and syslog name the process that wrote a line.
	unitTag = regexp.MustCompile(`[\w.-]+\[\d+\]: `)
)

// linesOfLog yields a text's lines, and those within each log entry that quotes a dump. The
// journal cuts an entry into lines of 48 KiB wherever that falls, so it joins those first.
func linesOfLog(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		var (
			entry strings.Builder
			tag   string
		)
		flush := func() bool {
			defer entry.Reset()
			for line := range strings.Lines(unquoter.Replace(entry.String())) {
				if !yield(line) {
					return false
				}
			}
			return true
		}
		for line := range strings.FieldsFuncSeq(text, endsLine) {
			if entry.Len() > 0 {
				_, piece, own := strings.Cut(line, tag)
				if !own {
					continue // Another process wrote between two pieces.
				}
				if !strings.HasPrefix(piece, `time="`) {
					if entry.WriteString(piece); strings.Contains(piece, endMark) && !flush() {
						return
					}
					continue
				}
				if !flush() {
					return
				}
			}
			switch begin := strings.Index(line, beginMark); {
			case !strings.Contains(line, `\n`) && !strings.Contains(line, "#01"):
				if !yield(line) {
					return
				}
			case begin >= 0 && !strings.Contains(line, endMark):
				entry.WriteString(line)
				tag = unitTag.FindString(line[:begin])
			default:
				if entry.WriteString(line); !flush() {
					return
				}
			}
		}
		flush()
	}
}

// Text writes the dump in the form that [ParseDump] reads.
func (d *SavedDump) Text() []byte {
	var text bytes.Buffer
	for _, g := range d.Goroutines {
		fmt.Fprintf(&text, "goroutine %d [%s, %d minutes]:\n", g.ID, g.State, g.Minutes)
		for _, function := range g.Functions {
			text.WriteString(function + "()\n")
		}
		text.WriteByte('\n')
	}
	return text.Bytes()
}
