package scrub

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	//go:embed public.txt
	publicList string
	//go:embed words.txt
	wordList string
)

var publicNames = sync.OnceValue(func() map[string]bool { return setOf(publicList) })

// vocabulary has the words of the public names too.
var vocabulary = sync.OnceValue(func() map[string]bool {
	words := setOf(wordList)
	for public := range publicNames() {
		words[fold(public)] = true
		for _, word := range letterRuns(public) {
			words[fold(word)] = true
		}
	}
	return words
})

func setOf(list string) map[string]bool {
	set := map[string]bool{}
	for line := range strings.Lines(list) {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(line) {
			set[word] = true
		}
	}
	return set
}

// isPublic reports whether a name says nothing of whose cluster this is.
func isPublic(class Class, value string) bool {
	switch {
	case publicNames()[value]:
		return true
	case class == Namespace:
		ofPlatform := strings.HasPrefix(value, "kube-") || strings.HasPrefix(value, "openshift-")
		return ofPlatform && !slices.ContainsFunc(strings.Split(value, "-"), func(word string) bool { return !vocabulary()[word] })
	case class == Host:
		return slices.ContainsFunc([]string{".kubernetes.io", ".k8s.io", ".x-k8s.io", ".openshift.io"}, func(domain string) bool {
			own, below := strings.CutSuffix(value, domain)
			return below && isPlain(own)
		})
	}
	return false
}

// isPublicImage is for registries to which only a platform's makers can push.
func isPublicImage(reference string) bool {
	return slices.ContainsFunc([]string{"registry.k8s.io/", "k8s.gcr.io/", "quay.io/openshift-release-dev/"}, func(registry string) bool {
		return strings.HasPrefix(reference, registry)
	})
}

// isCommon reports whether a name could as well be a word or a number of a message.
func isCommon(value string) bool {
	return len(value) <= 1 || isDigits(value) || vocabulary()[fold(value)]
}

const (
	// maxShortRun is the most letters that say nothing by themselves, as in nvme0n1 or k3s.
	maxShortRun = 2
	// maxShortRuns keeps a random string from passing as several of those.
	maxShortRuns = 3
)

var diskName = regexp.MustCompile(`^(?:[shv]|xv)d[a-z]{1,2}$`)

// isPlain reports whether a text has only common words, numbers and punctuation.
func isPlain(text string) bool {
	short := 0
	for _, run := range letterRuns(text) {
		switch {
		case vocabulary()[fold(run)] || diskName.MatchString(run):
		case len(run) > maxShortRun:
			return false
		default:
			short++
		}
	}
	return short <= maxShortRuns
}

var partitionName = regexp.MustCompile(`^(?:nvme|mmcblk|loop|md|[nr]bd|drbd)\d+(?:[cnp]\d+)*$`)

// isPlainWord is [isPlain] for one word of letters and digits. A long one with stray letters is a hash.
func isPlainWord(word string) bool {
	const shortestHash = 8
	if len(word) < shortestHash || !strings.ContainsAny(word, "0123456789") {
		return isPlain(word)
	}
	isStray := func(run string) bool { return len(run) <= maxShortRun+1 || !vocabulary()[fold(run)] }
	return vocabulary()[fold(word)] || partitionName.MatchString(word) || !slices.ContainsFunc(letterRuns(word), isStray)
}

// letterRuns splits a text at all that is no letter, and within camelCase.
func letterRuns(text string) (runs []string) {
	start := -1
	for i := 0; i <= len(text); i++ {
		letter := i < len(text) && isLetter(text[i])
		if start >= 0 && (!letter || isHump(text, i)) {
			runs, start = append(runs, text[start:i]), -1
		}
		if letter && start < 0 {
			start = i
		}
	}
	return runs
}

// isHump reports whether a new word begins within letters, as in podName and PIDPressure.
func isHump(text string, i int) bool {
	return i > 0 && i < len(text) && isUpper(text[i]) &&
		(isLower(text[i-1]) || isUpper(text[i-1]) && i+2 < len(text) && isLower(text[i+1]) && isLower(text[i+2]))
}

// fold hides the differences between the forms of one name: case, and systemd's underscores for dashes. It keeps the length.
func fold(text string) string {
	folded := []byte(text)
	for i, c := range folded {
		if isUpper(c) {
			folded[i] = c - 'A' + 'a'
		} else if c == '_' {
			folded[i] = '-'
		}
	}
	return string(folded)
}

func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// isLetter counts every byte beyond ASCII.
func isLetter(c byte) bool   { return isLower(c) || isUpper(c) || c >= 0x80 }
func isWordByte(c byte) bool { return isLetter(c) || isDigit(c) }
func isHexDigit(c byte) bool { return isDigit(c) || 'a' <= c && c <= 'f' || 'A' <= c && c <= 'F' }

func isDigits(text string) bool { return text != "" && runLength(text, isDigit) == len(text) }
func isHex(text string) bool    { return text != "" && runLength(text, isHexDigit) == len(text) }

// runLength counts the bytes at the start of a text that fit.
func runLength(text string, fits func(byte) bool) int {
	for i := range len(text) {
		if !fits(text[i]) {
			return i
		}
	}
	return len(text)
}
