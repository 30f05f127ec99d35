package local

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// No profile says which node it is from, so that is told from the paths. The files of one folder are
// taken for one node's, unless two of them are of the same kind and daemon: their names then tell them apart.

// unnamedNode is for files whose paths name none.
const unnamedNode = "unnamed-node"

// slot is what a node has only one file for.
type slot struct {
	owner  string
	daemon artifact.Daemon
	kind   *artifact.Kind
}

func (u *usable) slotOf(owner string) slot { return slot{owner, u.Daemon, u.Kind} }

// assignNodes gives each file a node, and drops those that a later one outdates.
func (l *looseFiles) assignNodes() {
	l.joinDumps()
	type owner struct{ place, name string }
	counts, places, distinct := map[slot]int{}, map[string]bool{}, map[owner]bool{}
	guessed := slices.DeleteFunc(slices.Clone(l.usable), func(u *usable) bool { return nodeInLayout(u.path) != "" })
	for _, u := range guessed {
		counts[u.slotOf(placeOf(u.path))]++
		places[placeOf(u.path)] = true
	}
	for _, u := range guessed {
		if counts[u.slotOf(placeOf(u.path))] > 1 {
			distinct[owner{placeOf(u.path), ownerIn(path.Base(u.path))}] = true
		}
	}

	nodes, used := map[owner]string{}, usedNames{}
	for _, u := range l.usable {
		o := owner{placeOf(u.path), nodeInLayout(u.path)}
		if name := ownerIn(path.Base(u.path)); o.name == "" && distinct[owner{o.place, name}] {
			// A number alone would be lost in a sentence.
			if o.name = name; o.name != "" && !strings.ContainsFunc(o.name, unicode.IsLetter) {
				o.name = "file-" + o.name
			}
		}
		if o.name == "" && len(places) > 1 {
			o.name = path.Base(o.place)
		}
		if nodes[o] == "" {
			nodes[o] = used.claim(cmp.Or(asNodeName(o.name), unnamedNode))
		}
		u.node = nodes[o]
	}
	l.separateNamedFiles(used)
	l.dropEarlierProfiles()
}

// hasGuessedNode is false only where another tool's layout names the node.
func (u *usable) hasGuessedNode() bool { return u.node != asNodeName(nodeInLayout(u.path)) }

// noteOnNodes returns one note or none.
func (l *looseFiles) noteOnNodes() []string {
	if len(l.usable) < 2 || !slices.ContainsFunc(l.usable, (*usable).hasGuessedNode) {
		return nil
	}
	return []string{"The files do not say which node they are from. That is assumed from their folders and names."}
}

// caveat is for files of one kind that were taken for different nodes', as they may as well be
// one node's at different times. It is empty if there are none. l.usable must still be in the user's order.
func (l *looseFiles) caveat() string {
	firsts := map[slot]*usable{}
	for _, after := range l.usable {
		before := firsts[after.slotOf("")]
		if before == nil {
			firsts[after.slotOf("")] = after
			continue
		}
		if !before.hasGuessedNode() && !after.hasGuessedNode() {
			continue
		}
		if after.Taken.Before(before.Taken) {
			before, after = after, before
		}
		return fmt.Sprintf("The files are taken for different nodes', such as %s and %s, by their paths alone. If they are one node's at different times, compare them: %s",
			before.node, after.node, shell.Command("kubectl", "nodeobs", "diff", before.path, after.path))
	}
	return ""
}

// usedNames has each node's name, and the last number that was put after it.
type usedNames map[string]int

// claim returns the first that is free of NAME, NAME_2, NAME_3 and so on.
func (used usedNames) claim(wanted string) string {
	name := wanted
	for used[name] > 0 {
		used[wanted]++
		name = fmt.Sprintf("%s_%d", wanted, used[wanted])
	}
	used[name] = 1
	return name
}

// separateNamedFiles keeps a file that the user named from being outdated. If its slot is taken, it goes to a further node.
func (l *looseFiles) separateNamedFiles(used usedNames) {
	taken, inFolders := map[slot]int{}, map[string]bool{}
	for _, u := range l.usable {
		if !u.named {
			taken[u.slotOf(u.node)], inFolders[u.path] = 1, true
		}
	}
	// The second files of all a node's slots share one further node, as do the third.
	further := map[string][]string{}
	for _, u := range l.usable {
		if inFolders[u.path] {
			continue
		}
		before := taken[u.slotOf(u.node)]
		taken[u.slotOf(u.node)]++
		if before > len(further[u.node]) {
			further[u.node] = append(further[u.node], used.claim(u.node))
		}
		if before > 0 {
			u.node = further[u.node][before-1]
		}
	}
}

// joinDumps leaves only the last of a process's dumps in a folder, and hangs the earlier ones on it.
// They are in order of their longest wait, and within a minute, of their names.
func (l *looseFiles) joinDumps() {
	lasts, joined := map[slot][]*usable{}, map[*usable]bool{}
	dumps := slices.DeleteFunc(slices.Clone(l.usable), func(u *usable) bool { return u.Kind != artifact.Stacks })
	slices.SortStableFunc(dumps, func(a, b *usable) int {
		return cmp.Or(cmp.Compare(a.process.minutes, b.process.minutes), cmp.Compare(len(a.path), len(b.path)), cmp.Compare(a.path, b.path))
	})
	for _, u := range slices.Backward(dumps) {
		s := u.slotOf(placeOf(u.path))
		i := slices.IndexFunc(lasts[s], func(last *usable) bool { return last.process.same(u.process) })
		if i < 0 {
			lasts[s] = append(lasts[s], u)
			continue
		}
		joined[u] = true
		switch last := lasts[s][i]; {
		case slices.ContainsFunc(last.withEarlier(), func(other *usable) bool { return bytes.Equal(other.text, u.text) }):
			l.leaveOut(u.path, "Skipped: another file has the same dump.")
		case len(last.earlier) == artifact.DumpsPerDaemon-1:
			l.leaveOut(u.path, "Skipped: of one process's dumps only the last %d are read.", artifact.DumpsPerDaemon)
		default:
			last.earlier = slices.Insert(last.earlier, 0, u)
		}
	}
	l.usable = slices.DeleteFunc(l.usable, func(u *usable) bool { return joined[u] })
}

// dropEarlierProfiles keeps the newest in each of a node's slots. The OpenShift operator's agent keeps the files of all its runs.
func (l *looseFiles) dropEarlierProfiles() {
	newest := map[slot]*usable{}
	for _, u := range l.usable {
		if other := newest[u.slotOf(u.node)]; other == nil || !u.Taken.Before(other.Taken) {
			newest[u.slotOf(u.node)] = u
		}
	}
	l.usable = slices.DeleteFunc(l.usable, func(u *usable) bool {
		read := newest[u.slotOf(u.node)]
		if read == u {
			return false
		}
		for _, file := range u.withEarlier() {
			l.leaveOut(file.path, "Skipped: of a node's files of one kind only the newest is read, which is taken to be %s. Name both to read both; diff compares two.", path.Base(read.path))
		}
		return true
	})
}
