package scrub

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
)

// name is one that a run holds.
type name struct {
	text    string
	class   Class
	standIn string
	// stem is set for a pod's name with a generated end. The rules take pods with one stem for copies of
	// each other, so their stand-ins must have one stem too.
	stem string
	// common says that it is also an ordinary word.
	common bool
	inKey  bool
}

// names are all that were learned.
type names struct {
	exact         map[string]*name
	kernelThreads map[string]bool

	// The rest is filled in by settle. folded has the names as [fold] writes them, and
	// longest has the length of the longest of those that begin with some bytes.
	folded  map[string]*name
	longest map[string]int
	// issued counts the stand-ins of each class, and copies those of each stem.
	issued map[Class]int
	copies map[string]int
	// width is how many letters a class's stand-ins end in.
	width map[Class]int
}

const (
	// leadLength is how many bytes the keys of names.longest have.
	leadLength = 2
	// maxNameLength is that of a DNS name. A longer value is replaced where it is declared, and elsewhere word by word.
	maxNameLength = 253
)

func newNames() names {
	return names{
		exact: map[string]*name{}, kernelThreads: map[string]bool{}, folded: map[string]*name{}, longest: map[string]int{},
		issued: map[Class]int{}, copies: map[string]int{}, width: map[Class]int{},
	}
}

func (t *names) add(class Class, text string) *name {
	n := t.exact[text]
	if n == nil {
		// A copy, so that the name does not keep its whole file in memory.
		n = &name{text: strings.Clone(text), class: class, common: isCommon(text)}
		t.exact[n.text] = n
	}
	if n.standIn != "" {
		return n
	}
	if slices.Index(Classes, class) < slices.Index(Classes, n.class) {
		n.class = class
	}
	if class == Pod && n.stem == "" {
		if stem := analysis.NameStem(n.text); stem != "" && stem != n.text {
			if n.stem = stem; !isPublic(Pod, stem) {
				t.add(Pod, stem)
			}
		}
	}
	return n
}

// settle gives out the stand-ins in the order of the names, so that nodes and pods sort as they did.
func (t *names) settle() {
	for text := range t.kernelThreads {
		if n := t.exact[text]; n != nil && n.class == Program {
			delete(t.exact, text)
		}
	}
	for _, n := range slices.Collect(maps.Values(t.exact)) {
		t.addPartsOf(n)
	}
	sorted, counts := slices.Sorted(maps.Keys(t.exact)), map[Class]int{}
	for _, text := range sorted {
		n := t.exact[text]
		if t.index(n); n.stem == "" {
			counts[n.class]++
		}
	}
	for class, count := range counts {
		t.width[class] = len(letters(count, 1))
	}
	for _, text := range sorted {
		t.standInOf(t.exact[text])
	}
}

// addPartsOf learns a name's uncommon words. They give away names that nothing declares, and names that a log has cut short.
func (t *names) addPartsOf(n *name) {
	if n.stem != "" {
		return
	}
	if short, _, dotted := strings.Cut(n.text, "."); dotted && n.class == Node && short != "" && !isPublic(Host, short) {
		t.add(Host, short)
	}
	for _, word := range letterRuns(n.text) {
		if word = strings.ToLower(word); len(word) > maxShortRun && !isCommon(word) && !isHex(word) {
			t.add(Word, word)
		}
	}
}

func (t *names) index(n *name) {
	folded := fold(strings.TrimFunc(n.text, func(r rune) bool { return r < 0x80 && !isWordByte(byte(r)) }))
	if len(folded) < leadLength || len(folded) > maxNameLength {
		return
	}
	if other := t.folded[folded]; other == nil || slices.Index(Classes, n.class) < slices.Index(Classes, other.class) {
		t.folded[folded] = n
	}
	n.common = n.common || isCommon(folded)
	t.longest[folded[:leadLength]] = max(t.longest[folded[:leadLength]], len(folded))
}

// standInOf never returns a name that the run has.
func (t *names) standInOf(n *name) string {
	for n.standIn == "" || t.folded[n.standIn] != nil {
		if n.stem == "" {
			n.standIn = componentPrefix(n) + prefixOf(n.class) + "-" + letters(t.issued[n.class], t.width[n.class]) + driverMark(n.text)
			t.issued[n.class]++
			continue
		}
		stem := n.stem
		if known := t.exact[stem]; known != nil {
			stem = t.standInOf(known)
		}
		t.copies[stem]++
		n.standIn = stem + "-" + strconv.Itoa(t.copies[stem])
	}
	return n.standIn
}

// prefixOf is short for a program, since the kernel's messages have 15 bytes for its name.
func prefixOf(class Class) string {
	switch class {
	case Namespace:
		return "ns"
	case Container:
		return "ctr"
	case Volume:
		return "vol"
	case Program:
		return "prog"
	}
	return string(class)
}

// letters counts a, b, c. With digits, every stand-in would look like a copy of one workload.
func letters(number, width int) string {
	var text []byte
	for ; number > 0 || len(text) < max(width, 1); number /= 26 {
		text = append(text, byte('a'+number%26))
	}
	slices.Reverse(text)
	return string(text)
}

// componentPrefix keeps the start of a name like kube-apiserver-NODE. The rules know the operator's own pods by it.
func componentPrefix(n *name) string {
	if n.class != Pod {
		return ""
	}
	for end := strings.LastIndexByte(n.text, '-'); end > 0; end = strings.LastIndexByte(n.text[:end], '-') {
		if isPublic(Pod, n.text[:end]) {
			return n.text[:end+1]
		}
	}
	return ""
}

// driverMark keeps the word by which a rule knows a driver's socket.
func driverMark(text string) string {
	switch {
	case strings.Contains(text, "csi"):
		return "-csi"
	case slices.Contains(letterRuns(text), "dra"):
		return "-dra"
	}
	return ""
}

// longestAt returns the longest name that stands at a place in a text and ends by limit, or nil.
func (t *names) longestAt(v *view, start, limit int) (_ *name, end int) {
	if start+leadLength > limit {
		return nil, start
	}
	for end = min(start+t.longest[v.folded[start:start+leadLength]], limit); end >= start+leadLength; end-- {
		if !v.breaksAt(end) {
			continue
		}
		n := t.folded[v.folded[start:end]]
		if n == nil || !standsApart(v, start, end) {
			continue
		}
		if exact := t.exact[v.text[start:end]]; exact != nil {
			return exact, end
		}
		if end-start > maxShortRun { // Two capitals are more likely an abbreviation.
			return n, end
		}
	}
	return nil, start
}

// standsApart asks more of a shorter name. "acme" counts in acmeToken and acme01, "ibm" in ibm-cloud,
// and "vm" only by itself, and not in total-vm.
func standsApart(v *view, start, end int) bool {
	whole := !v.isWordAt(start-1) && !v.isWordAt(end)
	switch length := end - start; {
	case length <= maxShortRun:
		return whole && !v.joinsAt(start-1) && !v.joinsAt(end)
	case length == maxShortRun+1 || isHex(v.text[start:end]):
		return whole
	}
	return true
}
