package scrub

import (
	"regexp"
	"strings"
)

// Prose rewrites a message. A word that is not known to be a name stays, except within a path.
func (s *Scrubber) Prose(text string) string { return s.rewrite(newView(text)) }

// Strict rewrites a path, an argument or a label. Only common words stay.
func (s *Scrubber) Strict(text string) string {
	v := newView(text)
	v.raise(0, len(v.text), strict)
	return s.rewrite(v)
}

// Line is Prose for the lines of a log, in order or in reverse. A key can span several.
func (s *Scrubber) Line(line string) string {
	v := newView(line)
	s.pem.removeFrom(v)
	return s.rewrite(v)
}

// rewrite goes from the surest knowledge to the least sure.
func (s *Scrubber) rewrite(v *view) string {
	s.replaceInPlaces(v)
	s.replaceAssigned(v)
	removeRandomStrings(v)
	markPaths(v)
	s.replaceByShape(v)
	text, removals := v.result()
	s.countSecrets(removals)
	return text
}

// namesIn replaces only what is known by its spelling or its shape.
func (s *Scrubber) namesIn(text string) string {
	v := newView(text)
	s.replaceByShape(v)
	text, _ = v.result()
	return text
}

// markPaths makes each absolute path strict, but for the kernel's own trees.
func markPaths(v *view) {
	for i := 0; i < len(v.text); i++ {
		if v.text[i] != '/' || v.isWordAt(i-1) {
			continue
		}
		end := i + runLength(v.text[i:], func(c byte) bool { return c > ' ' && strings.IndexByte(`"',;)]}>`, c) < 0 })
		if i > 0 && v.text[i-1] == '"' {
			// A path may have spaces, but a quoted error may begin with one too.
			quoted, _, _ := strings.Cut(v.text[i:v.closingQuote(i-1)], ": ")
			end = max(end, i+len(quoted))
		}
		if path := v.text[i:end]; !strings.HasPrefix(path, "/devices/") && !strings.HasPrefix(path, "/sys/devices/") && !strings.HasPrefix(path, "/proc/sys/") {
			v.raise(i, end, strict)
		}
		i = end
	}
}

var pathAfterHost = regexp.MustCompile(`^(?::\d+)?/[\w.:/@-]*`)

// replaceByShape looks at each word that is left.
func (s *Scrubber) replaceByShape(v *view) {
	for start, limit := 0, 0; start < len(v.text); {
		if v.marks[start] == taken || !v.isWordAt(start) || !v.breaksAt(start) && start > 0 && v.marks[start-1] != taken {
			start++
			continue
		}
		if limit <= start {
			for limit = start; limit < len(v.text) && v.marks[limit] != taken; {
				limit++
			}
		}
		start = max(s.replaceAt(v, start, limit), start+1)
	}
}

// replaceAt replaces the longest name, address or ID that begins at a place, and returns where to go on.
func (s *Scrubber) replaceAt(v *view, start, limit int) (next int) {
	known, knownEnd := s.names.longestAt(v, start, limit)
	class, shapeStart, shapeEnd := shapeAt(v, start, limit)
	// No name reaches into the middle of an uncommon word, as the rest of that would stay.
	wordEnd := start + runLength(v.text[start:min(limit, start+maxNameLength)], isWordByte)
	uncommon := v.marks[start] == strict && (!v.isWordAt(start-1) || v.marks[start-1] == taken) && !isPlainWord(v.text[start:wordEnd])
	switch {
	case class != "" && shapeEnd >= knownEnd:
		v.replace(shapeStart, shapeEnd, s.shaped(class, v.text[shapeStart:shapeEnd]))
		if class == Host && !isPublic(Host, v.text[shapeStart:shapeEnd]) {
			// A port and a path may follow, as in an image's name.
			v.raise(shapeEnd, shapeEnd+len(pathAfterHost.FindString(v.text[shapeEnd:limit])), strict)
		}
		return shapeEnd
	case known != nil && !known.common && (!uncommon || knownEnd >= wordEnd):
		v.replace(start, knownEnd, s.use(known))
		return knownEnd
	case uncommon:
		v.replace(start, wordEnd, s.standInFor(Word, v.text[start:wordEnd]))
		return wordEnd
	case known != nil && !isDigits(known.text):
		s.commonWords[known.text] = true
	}
	return start
}

// shapeAt finds an address, an ID or a host's name in the word that begins at a place. The class is empty if there is none.
func shapeAt(v *view, start, limit int) (_ Class, shapeStart, shapeEnd int) {
	text := v.text[start:min(limit, start+4*maxNameLength)]
	if v.isWordAt(start - 1) {
		// Only an IPv4 address is plain enough to be told within a word. After a v it is a version.
		if length := ipv4Length(text); length > 0 && v.folded[start-1] != 'v' {
			return IP, start, start + length
		}
		return "", start, start
	}
	if length := hostLength(text); length > 0 && !v.joinsAt(start-1) {
		return Host, start, start + length
	}
	if length := macLength(text); length > 0 {
		return MAC, start, start + length
	}
	if length := max(ipv4Length(text), ipv6Length(text)); length > 0 {
		return IP, start, start + length
	}
	// A cgroup has a pod's UID after "pod", and an interface may have its MAC address after "enx".
	for _, prefix := range []string{"", "pod", "enx"} {
		if rest, has := strings.CutPrefix(text, prefix); has && idLength(rest) > 0 {
			return ID, start + len(prefix), start + len(prefix) + idLength(rest)
		}
	}
	return "", start, start
}

func (s *Scrubber) shaped(class Class, text string) string {
	switch {
	case class == MAC:
		return s.mac(text)
	case class == IP && strings.Contains(text, "-"):
		return strings.ReplaceAll(s.Name(IP, strings.ReplaceAll(text, "-", ".")), ".", "-")
	}
	return s.Name(class, text)
}
