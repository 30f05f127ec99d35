package nodeevents

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/flowcontrol"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/internal/nodepod"
)

const (
	// readsPerSecond and readBurst bound what Events can cost the API server.
	readsPerSecond = 20
	readBurst      = 50
	readTimeout    = 5 * time.Second
	// maxWaiting Events of one namespace wait for their pods to be read. Beyond that the oldest are dropped.
	maxWaiting = 100
	// maxNamespaces can have Events waiting.
	maxNamespaces = 500
	// The nodes of maxKnownPods are remembered, each for podMemory.
	maxKnownPods = 10000
	podMemory    = 5 * time.Minute
	// refusalMemory is for how long no pod is asked for in a namespace where that was forbidden.
	refusalMemory = 10 * time.Second
)

// podReference is a pod as an Event names it. Its uid may be empty.
type podReference struct {
	namespace, name string
	uid             types.UID
}

// placement is where a pod is.
type placement struct {
	// node is empty if the pod's Events do not count.
	node string
	// forbidden says that the manager may not get the pod.
	forbidden bool
}

type question struct {
	pod podReference
	// at is when the Event last occurred.
	at     time.Time
	answer func(placement)
}

// podFinder reads pods at a limited rate. Namespaces take turns, so that a flood in one does not hold up another's Events.
type podFinder struct {
	live client.Reader
	// namespace is the operator's.
	namespace string
	known     *cache.LRUExpireCache
	// turns holds each namespace of waiting once.
	turns chan string

	mu sync.Mutex
	// waiting has each namespace's questions, oldest first. A list brings Events in the order of their names.
	waiting map[string][]question
}

func newPodFinder(live client.Reader, namespace string) *podFinder {
	return &podFinder{
		live: live, namespace: namespace, known: cache.NewLRUExpireCache(maxKnownPods),
		turns: make(chan string, maxNamespaces), waiting: map[string][]question{},
	}
}

// find calls answer now or later, or never if too much is waiting.
func (p *podFinder) find(pod podReference, at time.Time, answer func(placement)) {
	if found, ok := p.recall(pod); ok {
		answer(found)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	line, hasTurn := p.waiting[pod.namespace]
	if !hasTurn {
		if len(p.waiting) == maxNamespaces {
			return
		}
		p.turns <- pod.namespace
	}
	place, _ := slices.BinarySearchFunc(line, at, func(q question, at time.Time) int { return q.at.Compare(at) })
	line = slices.Insert(line, place, question{pod, at, answer})
	p.waiting[pod.namespace] = line[max(len(line)-maxWaiting, 0):]
}

// recall answers from what is known of the pod, or of its whole namespace.
func (p *podFinder) recall(pod podReference) (placement, bool) {
	for _, key := range []podReference{pod, {namespace: pod.namespace}} {
		if found, ok := p.known.Get(key); ok {
			return found.(placement), true
		}
	}
	return placement{}, false
}

// next takes a namespace's newest question, as in a flood the oldest would be stale by its turn.
func (p *podFinder) next(namespace string) question {
	p.mu.Lock()
	defer p.mu.Unlock()
	line := p.waiting[namespace]
	if len(line) == 1 {
		delete(p.waiting, namespace)
	} else {
		p.waiting[namespace] = line[:len(line)-1]
		p.turns <- namespace
	}
	return line[len(line)-1]
}

func (p *podFinder) run(ctx context.Context) {
	limiter := flowcontrol.NewTokenBucketRateLimiter(readsPerSecond, readBurst)
	for {
		select {
		case <-ctx.Done():
			return
		case namespace := <-p.turns:
			q := p.next(namespace)
			if found, ok := p.recall(q.pod); ok {
				q.answer(found)
			} else if limiter.Wait(ctx) == nil {
				q.answer(p.read(ctx, q.pod))
			}
		}
	}
}

func (p *podFinder) read(ctx context.Context, named podReference) (found placement) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var pod corev1.Pod
	switch err := p.live.Get(ctx, client.ObjectKey{Namespace: named.namespace, Name: named.name}, &pod); {
	case apierrors.IsForbidden(err):
		found.forbidden = true
		p.known.Add(podReference{namespace: named.namespace}, found, refusalMemory)
		return found
	case err != nil:
		if !apierrors.IsNotFound(err) {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot read the pod of an Event, which is therefore not counted")
		}
		return found
	}
	// A kubelet gives a static pod the UID that its mirror has in this annotation.
	same := named.uid == "" || named.uid == pod.UID || string(named.uid) == pod.Annotations[corev1.MirrorPodAnnotationKey]
	ours := pod.Namespace == p.namespace && (nodepod.IsOurs(pod.Labels) || pod.Labels[nodepod.LabelName] == operatorName)
	if same && !ours {
		found.node = pod.Spec.NodeName
	}
	if pod.Spec.NodeName != "" && named.uid != "" { // Then the answer cannot change.
		p.known.Add(named, found, podMemory)
	}
	return found
}
