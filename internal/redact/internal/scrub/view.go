package scrub

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// view is a text with its escapes undone, so that one search finds a name however often it was quoted.
// It gathers edits, and then makes them in the original.
type view struct {
	original string
	text     string
	// folded is text as [fold] writes it.
	folded string
	// offsets has the place in the original of each byte of text, and of its end. It is nil if the two are the same.
	offsets []int
	marks   []mark
	edits   []edit
}

// mark is what has been decided about a byte. It is 0 while nothing has.
type mark uint8

const (
	// strict is in a path or the like, where only common words may stay.
	strict mark = iota + 1
	// taken is dealt with.
	taken
)

type edit struct {
	start, end int
	with       string
}

func newView(original string) *view {
	v := &view{original: original, text: original}
	if strings.ContainsAny(original, `\%`) {
		text := make([]byte, 0, len(original))
		v.offsets = make([]int, 0, len(original)+1)
		for i := 0; i < len(original); {
			decoded, width := unescape(original[i:])
			for j := range len(decoded) {
				text, v.offsets = append(text, decoded[j]), append(v.offsets, i+min(j, width-1))
			}
			i += width
		}
		v.text, v.offsets = string(text), append(v.offsets, len(original))
	}
	v.folded, v.marks = fold(v.text), make([]mark, len(v.text))
	return v
}

// unescape reads the first character of a text, as JSON, Go, systemd, the kernel or a URL may have written it.
func unescape(text string) (decoded string, width int) {
	switch text[0] {
	case '%':
		if c, ok := numberAt(text, 3, 2, 16); ok && c < 0x80 && strings.HasPrefix(text, "%25") {
			return string(rune(c)), 5
		}
		if c, ok := numberAt(text, 1, 2, 16); ok && c < 0x80 {
			return string(rune(c)), 3
		}
	case '\\':
		slashes := runLength(text, func(c byte) bool { return c == '\\' })
		if decoded, width := unescapeAfterBackslash(text[slashes:]); width > 0 {
			return decoded, slashes + width
		}
		return text[:slashes], slashes
	}
	return text[:1], 1
}

func unescapeAfterBackslash(text string) (decoded string, width int) {
	if text == "" {
		return "", 0
	}
	switch text[0] {
	case '"', '/':
		return text[:1], 1
	case 'n':
		return "\n", 1
	case 't', 'r':
		return " ", 1
	case 'x':
		if c, ok := numberAt(text, 1, 2, 16); ok {
			return string([]byte{byte(c)}), 3
		}
	case 'u':
		if c, ok := numberAt(text, 1, 4, 16); ok {
			return string(rune(c)), 5
		}
	case '0', '1':
		if c, ok := numberAt(text, 0, 3, 8); ok {
			return string(rune(c)), 3
		}
	}
	return "", 0
}

func numberAt(text string, start, digits, base int) (uint64, bool) {
	if start+digits > len(text) {
		return 0, false
	}
	number, err := strconv.ParseUint(text[start:start+digits], base, 16)
	return number, err == nil
}

func (v *view) offset(i int) int {
	if v.offsets == nil {
		return i
	}
	return v.offsets[i]
}

func (v *view) isWordAt(i int) bool { return 0 <= i && i < len(v.text) && isWordByte(v.text[i]) }

// joinsAt reports whether a byte joins two words into one name.
func (v *view) joinsAt(i int) bool {
	return v.isWordAt(i-1) && v.isWordAt(i+1) && strings.IndexByte("-_.", v.text[i]) >= 0
}

// breaksAt reports whether a name may begin or end just before a byte. One does not end within a number.
func (v *view) breaksAt(i int) bool {
	return !v.isWordAt(i-1) || !v.isWordAt(i) || isHump(v.text, i) || isDigit(v.text[i-1]) != isDigit(v.text[i])
}

// closingQuote returns the end of the string that a quote opens, or else that of the text. A quote within the string has more backslashes.
func (v *view) closingQuote(opening int) int {
	width := func(i int) int { return v.offset(i+1) - v.offset(i) }
	for i := opening + 1; i < len(v.text); i++ {
		if v.text[i] == v.text[opening] && width(i) <= width(opening) {
			return i
		}
	}
	return len(v.text)
}

func (v *view) isFree(start, end int) bool { return !slices.Contains(v.marks[start:end], taken) }

// raise gives a mark to the bytes that do not have a stronger one.
func (v *view) raise(start, end int, to mark) {
	for i := start; i < end; i++ {
		v.marks[i] = max(v.marks[i], to)
	}
}

func (v *view) replace(start, end int, with string) {
	if v.raise(start, end, taken); with != v.text[start:end] {
		v.edits = append(v.edits, edit{start, end, with})
	}
}

// remove takes out a secret, even from a part that is dealt with.
func (v *view) remove(start, end int) {
	v.raise(start, end, taken)
	v.edits = append(v.edits, edit{start, end, Removed})
}

// result makes the edits. Those that overlap do so because of a secret, and become one removal.
func (v *view) result() (text string, removals int) {
	if len(v.edits) == 0 {
		return v.original, 0
	}
	slices.SortFunc(v.edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for i := 0; i < len(v.edits); {
		e := v.edits[i]
		for i++; i < len(v.edits) && v.edits[i].start < e.end; i++ {
			e.end, e.with = max(e.end, v.edits[i].end), Removed
		}
		if e.with == Removed {
			removals++
		}
		out.WriteString(v.original[done:v.offset(e.start)])
		out.WriteString(e.with)
		done = v.offset(e.end)
	}
	out.WriteString(v.original[done:])
	return out.String(), removals
}
