package protocol

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

func TestAssignmentSurvivesVariableExpansion(t *testing.T) {
	g := NewWithT(t)
	text, err := Assignment{Runtime: v1alpha2.RuntimeSettings{Socket: "/run/$(HOME)/$$.sock"}}.Encode()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(text).NotTo(ContainSubstring("$"))
	g.Expect(DecodeAssignment(text)).To(HaveField("Runtime.Socket", "/run/$(HOME)/$$.sock"))
	g.Expect(DecodeAssignment(`{"v":2}`)).Error().To(MatchError(ContainSubstring("same image")))
}

func TestAnswerFitsAndKeepsItsOutcome(t *testing.T) {
	fault := Fault{Reason: v1alpha2.ReasonTargetUnreachable, Daemon: artifact.Containerd, Items: []string{"CPU"}, Detail: strings.Repeat("<é>", 500)}
	for _, count := range []int{1, 10, 200} {
		g, answer := NewWithT(t), Answer{Collected: 1}
		for range count {
			answer.Failures, answer.Warnings = append(answer.Failures, fault), append(answer.Warnings, fault)
		}
		message := answer.Encode()
		g.Expect(len(message)).To(BeNumerically("<", 2048))
		decoded, err := DecodeAnswer(string(message))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(decoded.Outcome()).To(Equal(v1alpha2.OutcomePartial))
		g.Expect(len(decoded.Failures)).To(BeNumerically(">=", min(count, 10)))
	}
}

func TestAnAnswerNeverDropsItsFailureToUpload(t *testing.T) {
	g, answer := NewWithT(t), Answer{Collected: 1, Backlog: slices.Repeat([]string{FolderID("earlier")}, MaxBacklog)}
	for range 100 {
		answer.Failures = append(answer.Failures, Fault{Reason: v1alpha2.ReasonDiskFull, Items: slices.Repeat([]string{"a-long-name-of-a-file"}, 200)})
	}
	answer.Failures = append(answer.Failures, Fault{Reason: v1alpha2.ReasonUploadFailed})

	message := answer.Encode()
	g.Expect(len(message)).To(BeNumerically("<", 2048))
	g.Expect(DecodeAnswer(string(message))).To(And(
		HaveField("Failures", HaveExactElements(HaveField("Reason", v1alpha2.ReasonDiskFull), HaveField("Reason", v1alpha2.ReasonUploadFailed))),
		HaveField("Backlog", HaveLen(MaxBacklog))))
}

func TestDecodeAnswer(t *testing.T) {
	for message, ok := range map[string]bool{
		`{"v":1,"collected":2}`: true, "runner: no space left\n{\"v\":1}\n": true,
		"": false, "panic: oops": false, `{"v":1,"coll`: false, `{"v":2}`: false, "{}": false,
	} {
		if _, err := DecodeAnswer(message); (err == nil) != ok {
			t.Errorf("DecodeAnswer(%q): %v", message, err)
		}
	}
}

func TestExplain(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Fault{Reason: v1alpha2.ReasonProfilerBusy, Daemon: artifact.CRIO, Items: []string{"CPU", "Trace"}, Detail: "in use.\n"}.Explain("worker-3")).
		To(HavePrefix("CRI-O on worker-3 is being profiled by something else: in use. Missing or incomplete: CPU, Trace. A process allows"))
	g.Expect(Fault{Reason: "FromTheFuture"}.Explain("worker-3")).
		To(Equal("The runner on worker-3 reported FromTheFuture. See runner.log in the node's folder."))
}

func TestExcerptKeepsTheCause(t *testing.T) {
	text := "failed to pull: " + strings.Repeat("failed to resolve: ", 20) + "connection refused"
	NewWithT(t).Expect(excerpt.Of(text, 40)).To(Equal("failed to pull: fai...connection refused"))
}

func FuzzExcerpt(f *testing.F) {
	f.Add("a\r\n\x1b[2Jb\xff  ééééééé", 12)
	f.Fuzz(func(t *testing.T, text string, limit int) {
		limit = max(limit, 0)
		if got := excerpt.Of(text, limit); len(got) > limit || !utf8.ValidString(got) || strings.ContainsAny(got, "\r\n\x1b") {
			t.Errorf("excerpt.Of(%q, %d) = %q", text, limit, got)
		}
	})
}

func TestSettingsAsPeopleTypeThem(t *testing.T) {
	g := NewWithT(t)
	for typed, want := range map[string]string{
		"":                           "https://s3.amazonaws.com",
		"s3.example.com":             "https://s3.example.com",
		"HTTPS://S3.example.com/\n":  "https://s3.example.com",
		"s3.example.com:443":         "https://s3.example.com",
		"s3.example.com:9000//":      "https://s3.example.com:9000",
		"rgw.storage.svc:80":         "http://rgw.storage.svc",
		"https://odd.example.com:80": "https://odd.example.com:80",
		"http://[::1]:9000":          "http://[::1]:9000",
	} {
		g.Expect(EndpointURL(typed)).To(Equal(want), typed)
	}
	for typed, want := range map[string]string{"": "", "/": "", "a/b": "a/b", "/a//b/\t": "a/b"} {
		g.Expect(CleanPrefix(typed)).To(Equal(want), typed)
	}
}
