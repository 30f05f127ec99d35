package protocol_test

import (
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

func FuzzDecodeAnswer(f *testing.F) {
	f.Add("a line of log\n" + `{"v":1,"collected":2,"failures":[{"r":"DiskFull","d":"kubelet","i":["CPU"],"m":"no room"}],"warnings":[{"r":"New"}],"backlog":["0a"]}`)
	// No trimming makes this one fit, and encoding it must still end.
	f.Add(`{"v":1,"failures":[{"r":"` + strings.Repeat("x", 3000) + `"}]}`)
	f.Fuzz(func(t *testing.T, message string) {
		answer, err := protocol.DecodeAnswer(message)
		if err != nil {
			return
		}
		encoded := answer.Encode()
		if again, err := protocol.DecodeAnswer(string(encoded)); err != nil || again.Outcome() != answer.Outcome() {
			t.Errorf("it is encoded as %d bytes, which give %+v and the error %v", len(encoded), again, err)
		}
	})
}

func FuzzDecodeAssignment(f *testing.F) {
	f.Add(`{"v":1,"run":{"name":"$(A)","created":"2026-03-02T12:00:00Z"},"node":{"name":"a"},"collection":{"duration":"30s","profiles":["CPU"]},` +
		`"storage":{"hostPath":{"maxSize":"1Gi","maxAge":"1h"},"s3":{"bucket":"b"}},"relay":{"cause":{}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		assignment, err := protocol.DecodeAssignment(text)
		if err != nil {
			return
		}
		encoded, err := assignment.Encode()
		if err != nil {
			return // Go reads some offsets of time zones that it refuses to write.
		}
		if again, err := protocol.DecodeAssignment(encoded); err != nil || again.Folder() != assignment.Folder() || strings.Contains(encoded, "$") {
			t.Errorf("it is encoded as %s, which gives the error %v", encoded, err)
		}
	})
}
