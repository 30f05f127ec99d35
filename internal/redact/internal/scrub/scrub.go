// Package scrub replaces the names, addresses and IDs in a run's texts with stand-ins, and removes secrets.
//
// A name that one file declares can turn up in any other, so a [Scrubber] is given every text twice.
// The first time it only learns, and its results are of no use. After [Scrubber.Settle] it rewrites.
//
// A name is one of three sorts:
//
//   - A public name, such as kube-system or runc, stays everywhere. public.txt lists them.
//   - A common word, such as "memory", is replaced only in a place that is known to hold a name. To replace it
//     in "Out of memory" would spoil the message, and give the name away as well. words.txt lists them.
//   - Any other is replaced wherever it stands, and so is each uncommon word of it.
package scrub

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Scrubber holds the stand-ins of one run. It is for one goroutine.
type Scrubber struct {
	settled   bool
	names     names
	addresses addresses
	ids       ids
	pem       pemBlock

	key   *bufio.Writer
	tally Tally
	// commonWords and inCode are the sets behind the tally's lists.
	commonWords, inCode map[string]bool
}

// Tally is what a Scrubber did, and what it knowingly left.
type Tally struct {
	// Replaced counts the distinct values of each class. An ID that is not the run's own counts once for each node that has it.
	Replaced map[Class]int
	// Secrets counts the places from which something was removed.
	Secrets int
	// CommonWords are names that still stand in some text, where they may be only words.
	CommonWords []string
	// InCode are names that are part of a function's package.
	InCode []string
}

const keyHeading = "# The key to a bundle's stand-ins. Keep it, and do not send it.\n# STAND-IN\tWHAT\tREAL\n"

// New returns a Scrubber that is ready to learn. It writes each stand-in to key as it first uses it.
func New(key io.Writer) *Scrubber {
	s := &Scrubber{
		names: newNames(), addresses: newAddresses(), ids: newIDs(),
		key: bufio.NewWriter(key), tally: Tally{Replaced: map[Class]int{}}, commonWords: map[string]bool{}, inCode: map[string]bool{},
	}
	fmt.Fprint(s.key, keyHeading)
	return s
}

// Settle ends the learning, and chooses the stand-ins.
func (s *Scrubber) Settle() {
	s.settled, s.pem = true, pemBlock{}
	s.names.settle()
}

// NextNode forgets which of the last node's IDs are in the key. They are too many to keep for a fleet, and few are on two nodes.
func (s *Scrubber) NextNode() {
	if !s.settled {
		return
	}
	if s.ids.ofRun == nil {
		s.ids.ofRun = s.ids.inKey
	}
	s.ids.inKey = maps.Clone(s.ids.ofRun)
}

// Finish writes the rest of the key.
func (s *Scrubber) Finish() (Tally, error) {
	s.tally.CommonWords, s.tally.InCode = slices.Sorted(maps.Keys(s.commonWords)), slices.Sorted(maps.Keys(s.inCode))
	return s.tally, s.key.Flush()
}

// countSecrets counts nothing while the Scrubber learns, as it meets each secret again.
func (s *Scrubber) countSecrets(removed int) {
	if s.settled {
		s.tally.Secrets += removed
	}
}

// addToKey leaves errors to Finish.
func (s *Scrubber) addToKey(standIn string, class Class, original string) {
	s.tally.Replaced[class]++
	if strings.ContainsFunc(original, func(r rune) bool { return !strconv.IsPrint(r) }) {
		original = strconv.Quote(original)
	}
	fmt.Fprintf(s.key, "%s\t%s\t%s\n", standIn, class, original)
}
