// Package runner collects one node's profiles into the host directory. A Job, the agent and
// an engineer at a shell all call the same Run, and get the same files.
package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/source"
)

// Run carries out an assignment: it claims the node's folder, collects into it, seals it with
// a manifest, and delivers it to the bucket if there is one. If it took a census, it then
// looks for causes in the files. When ctx is cancelled it saves and delivers what it has.
func Run(ctx context.Context, a *protocol.Assignment, env Environment) (answer protocol.Answer) {
	defer func() {
		answer.KnowsCensus, answer.KnowsNodeCPU = a.Collection.NamesCensus(), a.Collection.NamesNodeCPU()
	}()
	env.tuning = cmp.Or(env.tuning, defaultTuning())
	if a.Relay != nil {
		env.Host, env.History, a.Node.KubeletAddress = Host{}, History{}, ""
	}
	dir, err := hostdir.Open(env.StorageDir, limitsOf(a, env))
	if err != nil {
		answer = withNoFiles(storageFailure(err))
		answer.Causes = causesWithoutDisk(ctx, a, env)
		return answer
	}
	defer dir.Close()
	if late := time.Since(a.NotAfter); !a.NotAfter.IsZero() && late > 0 && !dir.Claimed(a.Folder()) && !inTimeByAPIServer(ctx, a, env) {
		return withNoFiles(protocol.Failed(v1alpha2.ReasonPodNotStarted, fmt.Sprintf("by its clock, %s after its deadline", late.Round(time.Second))))
	}

	r := &runner{a: a, env: env, dir: dir, began: time.Now()}
	var own sealed
	switch bucket := newUploader(a, env, dir); {
	case a.Storage.S3 == nil:
		own = r.fillFolder(ctx)
		own.close()
		answer = own.answer
	case a.UploadOnly:
		return bucket.deliver(ctx, sealed{})
	default:
		stopNoting := bucket.noteStartInTime(ctx)
		defer stopNoting()
		bucket.makeRoom(ctx)
		own = r.fillFolder(ctx)
		answer = bucket.deliver(ctx, own)
	}
	if own.refused {
		answer.Causes = causesWithoutDisk(ctx, a, env)
	} else if !answer.Interrupted {
		answer.Causes = r.findCauses(ctx, own.contents)
	}
	return answer
}

// inTimeByAPIServer lets a node whose clock is ahead be collected from.
func inTimeByAPIServer(ctx context.Context, a *protocol.Assignment, env Environment) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	clock, err := daemon.KubeletAccess(env.Kubelet).ReadAPIServerClock(ctx)
	return err == nil && clock.LatestNow().Before(a.NotAfter)
}

// runner is one call of Run.
type runner struct {
	a     *protocol.Assignment
	env   Environment
	dir   *hostdir.Dir
	began time.Time
}

// fillFolder claims, collects and seals. The caller must close the result.
func (r *runner) fillFolder(ctx context.Context) sealed {
	started := time.Now()
	folder, err := r.claim(started)
	if errors.Is(err, hostdir.ErrClaimed) {
		return sealed{answer: r.repeatAnswer(ctx)}
	} else if err != nil {
		return sealed{answer: storageFailure(err), refused: true}
	}
	stopCopying := r.copyEarly(ctx, folder, started)
	defer stopCopying()
	tally, log := r.collect(ctx, folder)
	return r.seal(folder, tally, log, hostdir.Since(started))
}

func (r *runner) claim(now time.Time) (*hostdir.Folder, error) {
	folder, err := r.dir.Claim(r.a.Folder())
	if err == nil && r.a.Collection.NamesCensus() {
		folder.KeepRefusedInMemory() // The rules can then say what has filled the disk.
	}
	if err != nil || r.a.Storage.S3 == nil {
		return folder, err
	}
	if err := folder.PrepareUpload(r.manifest(diedAnswer(), artifact.Interval{From: now, To: now})); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

// collect runs the sources, and returns what came of them and the text of runner.log.
func (r *runner) collect(ctx context.Context, folder *hostdir.Folder) (*collect.Tally, []byte) {
	var kept bytes.Buffer
	a, node := r.a, host.Host(r.env.Host)
	log := slog.New(slog.NewTextHandler(io.MultiWriter(&kept, r.env.Log), nil))
	log.Info("Collecting", "node", a.Node.Name, "targets", a.Collection.Targets,
		"profiles", a.Collection.Profiles, "duration", a.Collection.Duration.Duration)

	tally := collect.Run(ctx, &collect.Collection{
		Collection:       a.Collection,
		NodeName:         a.Node.Name,
		Host:             node,
		Daemons:          sync.OnceValue(func() []*daemon.Daemon { return daemon.Find(node, a, daemon.KubeletAccess(r.env.Kubelet)) }),
		Kubelet:          daemon.KubeletAccess(r.env.Kubelet),
		AllowSignal:      a.Runtime.AllowSignal,
		SamplingDisabled: a.Sampling.Disabled,
		Cluster:          a.Cluster,
		Recorder:         r.env.History.recorder,
		Folder:           folder,
		Urgent:           a.Urgent(),
		StartAt:          a.StartAt,
		Timeouts:         r.env.tuning.timeouts,
		Log:              log,
	}, r.env.tuning.sources(source.FindScript(r.env.Scripts)))

	answer := tally.Answer()
	log.Info("Finished", "outcome", answer.Outcome(), "collected", answer.Collected)
	return tally, kept.Bytes()
}

// repeatAnswer is what a second runner does, so that no node is collected twice for one Run.
func (r *runner) repeatAnswer(ctx context.Context) protocol.Answer {
	manifest, err := r.dir.AwaitManifest(ctx, r.a.Folder())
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

func limitsOf(a *protocol.Assignment, env Environment) hostdir.Limits {
	limits := hostdir.Limits{MaxSize: a.Storage.HostPath.MaxSize.Value(), MaxAge: a.Storage.HostPath.MaxAge.Duration, KeepOthers: env.KeepOthers}
	limits.Origin = originOf(a)
	if leavesRoom(a) {
		limits.MaxPending = backlogLimit(a)
	}
	return limits
}

// backlogLimit is how much may await upload before the runs that leave room stop. The rest of maxSize is for an incident.
func backlogLimit(a *protocol.Assignment) int64 { return a.Storage.HostPath.MaxSize.Value() / 100 * 80 }

// diedAnswer is what others say for a runner that could not answer.
func diedAnswer() protocol.Answer {
	return protocol.Failed(v1alpha2.ReasonRunnerDied, "an earlier runner began this node and left no manifest")
}

func storageFailure(err error) protocol.Answer {
	return protocol.Failed(storageReason(err), err.Error())
}

func storageReason(err error) v1alpha2.Reason { return protocol.ReasonOf(collect.StorageFault(err)) }

func withNoFiles(answer protocol.Answer) protocol.Answer {
	answer.NoFiles = true
	return answer
}
