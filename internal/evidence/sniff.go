package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

// HeadSize is how much of a file's start [Sniff] needs.
const HeadSize = 64 << 10

// maxLayers allows for a profile, which is gzipped already, that was gzipped again for a bug report.
const maxLayers = 2

// GzipMagic starts a gzipped file.
const GzipMagic = "\x1f\x8b"

// Unusable says why a file is no profile and no dump.
type Unusable struct {
	Why string
	// Notable says that a user may well have taken it for one. An error page is, and a list of pods is not.
	Notable bool
}

func (u *Unusable) Error() string { return u.Why }

var (
	goroutineHeader = regexp.MustCompile(`goroutine \d+ (?:gp=[^\[\n]*)?\[|goroutine profile: total \d`)
	traceHeader     = regexp.MustCompile(`^go 1\.\d+ trace\x00`)
	textProfile     = regexp.MustCompile(`^(?:heap profile: \d|--- (?:contention|mutex):|threadcreate profile: )`)
	// errorPage matches what the daemons, the API server, a proxy, kubectl and curl give in place of a profile.
	errorPage = regexp.MustCompile(`(?i)^\s*(?:<!doctype html|<html|\{\s*"kind":\s*"Status"|[45]\d\d |unauthorized|forbidden|error\b|curl: |could not enable|profil\w+ (?:duration|endpoint)|unknown profile|client sent an http)`)
	pageTitle = regexp.MustCompile(`(?is)<title>(.+?)</title>|"message":\s*"(.+?[^\\])"`)
)

const (
	nestedArchive = "it is an archive within a folder or an archive: name it by itself"
	savedAsText   = "it was saved as text, as PowerShell's > does, which destroys a profile: take it again"
)

// signatures has the starts of files that cannot be read, and why.
var signatures = map[string]string{
	"PK\x03\x04":       nestedArchive,
	"\xfd7zXZ":         "it is packed with xz: unpack it first",
	"\x28\xb5\x2f\xfd": "it is packed with zstd: unpack it first",
	"BZh9":             "it is packed with bzip2: unpack it first",
	"7z\xbc\xaf":       "it is packed with 7-Zip: unpack it first",
	"Rar!":             "it is packed with RAR: unpack it first",
	"\xff\xfe\x1f\x00": savedAsText,
	"\xef\xbb\xbf\x1f": savedAsText,
	"\x1f\xef\xbf\xbd": savedAsText,
}

// Sniff takes the start of a file, or all of it, and returns nil if [Recognize] may be able to read the file.
func Sniff(head []byte) *Unusable {
	head, err := unwrap(head, max(int64(len(head)), HeadSize))
	if err != nil && len(head) == 0 {
		return &Unusable{Why: err.Error(), Notable: true}
	}
	return sniffUnpacked(head)
}

func sniffUnpacked(head []byte) *Unusable {
	if startsAsProfile(head) {
		return nil
	}
	for start, why := range signatures {
		if bytes.HasPrefix(head, []byte(start)) {
			return &Unusable{Why: why, Notable: true}
		}
	}
	if StartsAsTar(head) {
		return &Unusable{Why: nestedArchive, Notable: true}
	}
	text := decodeText(head)
	switch start := text[:min(len(text), 4<<10)]; {
	case goroutineHeader.Match(text):
		return nil
	case len(bytes.TrimSpace(text)) == 0:
		return &Unusable{Why: "it is empty", Notable: true}
	case traceHeader.Match(start):
		return &Unusable{Why: "it is an execution trace, which go tool trace reads", Notable: true}
	case textProfile.Match(start):
		return &Unusable{Why: "it is a profile in text form: take it again without debug=1", Notable: true}
	case bytes.IndexByte(start, 0) >= 0:
		return &Unusable{Why: "it is not a pprof profile or a goroutine dump"}
	case errorPage.Match(start):
		return &Unusable{Why: fmt.Sprintf("it is an error page: %q", gistOf(start)), Notable: true}
	default:
		return &Unusable{Why: fmt.Sprintf("it is not a pprof profile or a goroutine dump; it starts %q", gistOf(start))}
	}
}

// gistOf returns a page's title, a Status's message, or else the first line.
func gistOf(text []byte) string {
	line, _, _ := bytes.Cut(bytes.TrimSpace(text), []byte("\n"))
	if match := pageTitle.FindSubmatch(text); match != nil {
		line = bytes.Join(match[1:], nil)
	}
	return excerpt.Of(string(line), 120)
}

// StartsAsTar reports whether unpacked bytes are the start of a tar archive.
func StartsAsTar(head []byte) bool {
	const magicOffset = 257
	return len(head) > magicOffset && bytes.HasPrefix(head[magicOffset:], []byte("ustar")) && bytes.IndexByte(head[:magicOffset], 0) >= 0
}

// startsAsProfile looks among the first fields for a type of sample, which all of pprof's writers put there.
func startsAsProfile(head []byte) bool {
	const (
		sampleTypeField, periodTypeField protowire.Number = 1, 11
		// nameTag is that of a type's first field, its name.
		nameTag = 0x08
	)
	for range 4 {
		field, wireType, n := protowire.ConsumeField(head)
		if n < 0 || field > commentField {
			return false
		}
		if wireType == protowire.BytesType && (field == sampleTypeField || field == periodTypeField) {
			content, _ := protowire.ConsumeBytes(head[1:])
			return len(content) > 0 && len(content) <= 8 && content[0] == nameTag
		}
		head = head[n:]
	}
	return false
}

// colourCode is what a terminal's log has, and that of journalctl with colours forced.
var colourCode = regexp.MustCompile(`\x1b\[[0-9;:]*m`)

// decodeText returns UTF-8 for text that starts with a byte order mark. It also undoes what a copy
// from a terminal or a web page adds: colours, and spaces that do not break.
func decodeText(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // These decoders replace what is invalid, and never fail.
	if bytes.IndexByte(text, 0x1b) >= 0 {
		text = colourCode.ReplaceAll(text, nil)
	}
	return bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" "))
}

var gunzippers = sync.Pool{New: func() any { return new(gzip.Reader) }}

// Unwrap returns a file's content without any layers of gzip.
func Unwrap(data []byte) ([]byte, error) { return unwrap(data, bundle.MaxFileSize) }

// unwrap also returns what it got before an error.
func unwrap(data []byte, limit int64) (_ []byte, problem error) {
	gunzipper := gunzippers.Get().(*gzip.Reader)
	defer gunzippers.Put(gunzipper)
	for layer := 0; layer < maxLayers && bytes.HasPrefix(data, []byte(GzipMagic)); layer++ {
		var unpacked bytes.Buffer
		err := gunzipper.Reset(bytes.NewReader(data))
		if err == nil {
			_, err = unpacked.ReadFrom(io.LimitReader(gunzipper, limit+1))
		}
		switch data = unpacked.Bytes(); {
		case errors.Is(err, io.ErrUnexpectedEOF):
			problem = errors.New("it is cut short")
		case err != nil:
			problem = fmt.Errorf("it is damaged, as a copy through a terminal (exec -t) would be: %w", err)
		case int64(len(data)) > limit:
			problem = fmt.Errorf("it unpacks to more than the limit of %s", humanize.IBytes(uint64(limit)))
		}
	}
	return data, problem
}
