package scrub

import (
	"slices"
	"strings"
)

// Removed takes the place of a secret, which is in no key.
const Removed = "[removed]"

// secretEndings end the keys of secrets. With a word after one, as in tokenFile, the key is of something else.
var secretEndings = strings.Fields("token secret pass pwd passphrase key keyid keydata credential credentials auth authorization cookie signature sig")

// isSecretKey takes a key as [normalKey] writes it.
func isSecretKey(key string) bool {
	return key != "key" && key != "bypass" && !isLookupKey(key) && (strings.Contains(key, "passw") || endsInAny(key, secretEndings))
}

// lookupEndings end the keys whose value is the key of a map, and opens nothing.
var lookupEndings = strings.Fields("labelkey taintkey tolerationkey topologykey annotationkey selectorkey podkey objectkey cachekey queuekey")

func isLookupKey(key string) bool { return endsInAny(key, lookupEndings) }

func endsInAny(key string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(key, ending) })
}

func removeValue(v *view, a assignment) {
	value := v.text[a.start:a.end]
	switch {
	case value == "" || slices.Contains([]string{"true", "false", "nil", "null", "<nil>"}, strings.TrimRight(value, ",}")):
	case a.quoted:
		v.remove(a.start, a.end)
	case strings.HasSuffix(a.key, "authorization") || strings.HasSuffix(a.key, "cookie"): // Their values have spaces.
		end := a.start + runLength(v.text[a.start:], func(c byte) bool { return c != '"' && c != '\n' })
		if !a.spaced || !beginsAsSentence(v.text[a.start:end]) {
			v.remove(a.start, end)
		}
	case value == "{" || value == "[": // The keys and values within are quoted, so the group can be strict.
		v.raise(a.start, a.start+runLength(v.text[a.start:], func(c byte) bool { return c != ']' && c != '}' }), strict)
	case a.spaced && beginsAsSentence(value): // as in "failed to fetch token: connection refused"
	default:
		v.remove(a.start, a.end)
	}
}

// beginsAsSentence tells the rest of an error, as in "may require authorization: server message: denied", from
// a header's value. That may begin with a common word too, such as Bearer, but its second word is the secret.
func beginsAsSentence(text string) bool {
	words := strings.Fields(text)
	return !slices.ContainsFunc(words[:min(len(words), 2)], func(word string) bool { return !vocabulary()[fold(strings.TrimRight(word, ".,:;"))] })
}

func isBase64(c byte) bool {
	return isDigit(c) || isLower(c) || isUpper(c) || c == '+' || c == '/' || c == '-' || c == '_'
}

// removeRandomStrings finds the keys that nothing announces.
func removeRandomStrings(v *view) {
	for start := 0; start < len(v.text); start++ {
		end := start + runLength(v.text[start:], isBase64)
		if looksRandom(v.text[start:end]) && v.isFree(start, end) {
			v.remove(start, end)
		}
		start = end
	}
}

// looksRandom reports whether a text changes between capitals, small letters and digits more often than words do.
// In random base64 one sort lasts for 1.6 characters, and in CamelCase for about 3.
func looksRandom(text string) bool {
	const shortest, longestMeanRun, leastShare = 20, 2.2, 0.15
	if len(text) < shortest {
		return false
	}
	var upper, lower, runs float64
	for i := range len(text) {
		if isUpper(text[i]) {
			upper++
		} else if isLower(text[i]) {
			lower++
		}
		if i == 0 || isUpper(text[i]) != isUpper(text[i-1]) || isLower(text[i]) != isLower(text[i-1]) {
			runs++
		}
	}
	length := float64(len(text))
	return min(upper, lower) >= leastShare*length && length/runs < longestMeanRun && !isPlain(text)
}
