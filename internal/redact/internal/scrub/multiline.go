package scrub

import (
	"bytes"
	"regexp"
	"strings"
)

// The lines that begin and end a key or a certificate start with these.
const (
	pemBegin = "-----BEGIN "
	pemEnd   = "-----END "
)

// pemBlock follows a key or a certificate through the lines of a log. A log with its newest line first has END before BEGIN.
type pemBlock struct {
	// openedBy is pemBegin or pemEnd, or empty outside a block.
	openedBy string
	// hadShortLine says that the one line that need not be full has passed.
	hadShortLine bool
}

// removeFrom takes each line in turn, and removes the base64 that ends one within a block.
func (b *pemBlock) removeFrom(v *view) {
	const full = 64
	begin, end := strings.LastIndex(v.text, pemBegin), strings.LastIndex(v.text, pemEnd)
	switch {
	case begin > end && b.openedBy != pemEnd:
		*b = pemBlock{openedBy: pemBegin}
	case begin < 0 && end >= 0 && b.openedBy != pemBegin:
		*b = pemBlock{openedBy: pemEnd}
	case begin >= 0 || end >= 0:
		*b = pemBlock{}
	case b.openedBy != "":
		line := strings.TrimRight(v.text, "=\r\n")
		start := strings.LastIndexAny(line, " \t") + 1
		switch length := len(line) - start; {
		case length == 0 || strings.Contains(line, "Proc-Type: ") || strings.Contains(line, "DEK-Info: "): // These come before an encrypted key.
		case runLength(line[start:], isBase64) < length || length < full && b.hadShortLine:
			*b = pemBlock{}
		default:
			v.remove(start, len(line))
			b.hadShortLine = b.hadShortLine || length < full
		}
	}
}

// specEnd follows a container's spec in the kubelet's message. The pod and the reason come after it.
const specEnd = "} start failed in pod "

var (
	// journalPrefix is what journalctl puts before a message.
	journalPrefix = regexp.MustCompile(`^(?:[A-Z][a-z]{2} [ \d]\d [\d:.]+ \S+ )?[^\s\[]+\[\d+\]: `)
	// messageStart is the header of klog or logrus, or the " >" after which klog goes on with a message's other keys.
	messageStart = regexp.MustCompile(`^(?:[IWEF]\d{4} \d\d:\d\d:|time="\d{4}-|level=\w+ msg=|\{"(?:ts|level|time)":| >(?:$| \w+=))`)
	// quotesWorkload matches the messages in which an older kubelet writes a spec, a command or its output as it is.
	quotesWorkload = regexp.MustCompile(`&(?:Ephemeral)?Container\{|&Probe\{|(?:cmd|[cC]ommand)=\[|command '|lifecycle hook|ExecSync \w+ '|probe for "`)
	// stackSource is the line below a function in the stack of a daemon that has crashed.
	stackSource = regexp.MustCompile(`^\s+\S+\.(?:go|s):\d+(?: \+0x[0-9a-f]+)?(?: fp=0x\w+ sp=0x\w+ pc=0x\w+)?$`)
)

// WithoutContinuations removes the further lines of the messages in a daemon's log, which has its newest line first. Such a line can be
// the middle of a workload's command, environment or output, with nothing to show that. Each line still has to go through [Scrubber.Line].
func (s *Scrubber) WithoutContinuations(log []byte) []byte {
	out := make([]byte, 0, len(log))
	// The lines of log[done:next] have no header. They belong to the next line that has one, which is older.
	done, next := 0, 0
	for line := range bytes.Lines(log) {
		if prefix, message, _ := splitLine(line); messageStart.Match(message) || bytes.HasSuffix(prefix, []byte(" systemd[1]: ")) {
			if done < next {
				out = s.appendContinuations(out, log[done:next], quotesWorkload.Match(message) && !bytes.Contains(message, []byte(specEnd)))
			}
			out, done = append(out, line...), next+len(line)
		}
		next += len(line)
	}
	return s.appendContinuations(out, log[done:], false)
}

// appendContinuations takes lines that have no header. If the line before them left a workload's text open, they are the rest of that.
func (s *Scrubber) appendContinuations(out, lines []byte, leftOpen bool) []byte {
	// What is newer than the end of a spec is no part of it.
	inWorkloadText := leftOpen && !bytes.Contains(lines, []byte(specEnd))
	for line := range bytes.Lines(lines) {
		prefix, message, lineEnd := splitLine(line)
		// klog begins a further line with a tab, which journalctl prints as spaces.
		indented := bytes.HasPrefix(message, []byte("\t")) || bytes.HasPrefix(message, []byte("        "))
		var kept []byte
		if end := bytes.LastIndex(message, []byte(specEnd)); end >= 0 {
			kept, inWorkloadText = message[end:], !indented
		} else if len(message) == 0 || !inWorkloadText && (!indented || stackSource.Match(message)) {
			out = append(out, line...)
			continue
		}
		out = append(out, bytes.Join([][]byte{prefix, []byte(Removed), kept, lineEnd}, nil)...)
		s.countSecrets(1)
	}
	return out
}

func splitLine(line []byte) (prefix, message, lineEnd []byte) {
	text := bytes.TrimRight(line, "\r\n")
	prefix = journalPrefix.Find(text)
	return prefix, text[len(prefix):], line[len(text):]
}
