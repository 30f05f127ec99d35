// Package runner collects one node's profiles into the host directory. A Job and
// an engineer at a shell call the same Run, and get the same files.
package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

// Environment is where the runner finds things.
type Environment struct {
	Host Host
	// StorageDir is the host directory, as this process sees it.
	StorageDir string
	// KeepOthers leaves other runs alone, whatever their size and age.
	KeepOthers bool
	Kubelet    KubeletAccess
	// Scripts finds the administrator's scripts. Without it there are only the built-in ones.
	Scripts ScriptSource
	// BucketKeysDir and BucketCADir hold the files of a Secret and a ConfigMap.
	BucketKeysDir, BucketCADir string
	// Log gets a copy of runner.log.
	Log io.Writer

	patience patience
}

// patience bounds each wait. Together they stay within protocol.CollectTimeout.
type patience struct {
	probe    time.Duration // for a daemon's first answer
	response time.Duration // for an answer, beyond the seconds that were asked for
	together time.Duration // for a slow daemon, before the other starts its timed profiles
	busy     time.Duration // for someone else's profile to end
	slice    time.Duration // the length of a long profile's slices
	earlyEnd time.Duration // for a daemon to send a profile that was ended early
	overrun  time.Duration // for a script, beyond the duration
	evidence time.Duration // for one piece of hang evidence
	outage   time.Duration // for the bucket to come back
}

var defaultPatience = patience{
	probe:    15 * time.Second,
	response: 20 * time.Second,
	together: 3 * time.Second,
	busy:     35 * time.Second, // outlasts a profile of pprof's default length
	slice:    30 * time.Second,
	earlyEnd: 3 * time.Second,
	overrun:  30 * time.Second,
	evidence: 10 * time.Second,
	outage:   75 * time.Second,
}

// scheduledShare is how much of maxSize, in percent, may await upload before
// scheduled runs stop. The rest is for an incident.
const scheduledShare = 80

// Run carries out an assignment. When ctx is cancelled it saves and uploads what it has.
func Run(ctx context.Context, a *protocol.Assignment, env Environment) protocol.Answer {
	if env.patience == (patience{}) {
		env.patience = defaultPatience
	}
	if a.Relay != nil {
		env.Host, a.Node.KubeletAddress = Host{}, ""
	}
	limits := hostdir.Limits{MaxSize: a.Storage.HostPath.MaxSize.Value(), MaxAge: a.Storage.HostPath.MaxAge.Duration, KeepOthers: env.KeepOthers}
	crowded := limits.MaxSize / 100 * scheduledShare
	if a.Run.Schedule != "" {
		limits.MaxPending = crowded
	}
	dir, err := hostdir.Open(env.StorageDir, limits)
	if err != nil {
		return notBegun(storageReason(err), err.Error())
	}
	defer dir.Close()

	if late := time.Since(a.NotAfter); !a.NotAfter.IsZero() && late > 0 && !dir.Claimed(a.Folder()) {
		return notBegun(v1alpha2.ReasonPodNotStarted, fmt.Sprintf("by its clock, %s after its deadline", late.Round(time.Second)))
	}
	if a.Storage.S3 == nil {
		own := collectOnce(ctx, a, env, dir)
		own.close()
		return own.answer
	}
	return newUploader(a, env, dir).around(ctx, crowded, func() collected { return collectOnce(ctx, a, env, dir) })
}

// notBegun is the answer of a runner that made no folder.
func notBegun(reason v1alpha2.Reason, detail string) protocol.Answer {
	answer := protocol.Failed(reason, detail)
	answer.NoFiles = true
	return answer
}

// collectOnce claims the node's folder, collects into it and seals it. The caller must close the result.
func collectOnce(ctx context.Context, a *protocol.Assignment, env Environment, dir *hostdir.Dir) collected {
	folder, err := dir.Claim(a.Folder())
	if errors.Is(err, hostdir.ErrClaimed) {
		return collected{answer: repeatAnswer(ctx, dir, a.Folder())}
	}
	if err != nil {
		return collected{answer: protocol.Failed(storageReason(err), err.Error())}
	}

	var kept bytes.Buffer
	log := slog.New(slog.NewTextHandler(io.MultiWriter(&kept, env.Log), nil))
	started := time.Now()
	log.Info("Collecting", "node", a.Node.Name, "targets", a.Collection.Targets,
		"profiles", a.Collection.Profiles, "duration", a.Collection.Duration.Duration)
	if a.Storage.S3 != nil {
		if err := folder.PrepareUpload(newManifest(a, diedAnswer(), artifact.Interval{From: started, To: started}, env.Host)); err != nil {
			_ = folder.Close() // It holds no file.
			return collected{answer: protocol.Failed(storageReason(err), err.Error())}
		}
	}
	tally := collect(ctx, a, env, folder, log)
	answer := tally.sum()
	log.Info("Finished", "outcome", answer.Outcome(), "collected", answer.Collected)

	window := hostdir.Since(started)
	return seal(folder, tally, kept.Bytes(), func(answer protocol.Answer) *artifact.Manifest { return newManifest(a, answer, window, env.Host) })
}

// diedAnswer is what others say for a runner that could not answer.
func diedAnswer() protocol.Answer {
	return protocol.Failed(v1alpha2.ReasonRunnerDied, "an earlier runner began this node and left no manifest")
}

// repeatAnswer is what a second runner does, so that no node is collected twice for one Run.
func repeatAnswer(ctx context.Context, dir *hostdir.Dir, path string) protocol.Answer {
	manifest, err := dir.AwaitManifest(ctx, path)
	switch {
	case err == nil:
		return protocol.AnswerOf(manifest)
	case ctx.Err() != nil:
		return protocol.Answer{Interrupted: true}
	case errors.Is(err, fs.ErrNotExist):
		return diedAnswer()
	default:
		return protocol.Failed(v1alpha2.ReasonRunnerDied, "an earlier runner's manifest: "+err.Error())
	}
}
