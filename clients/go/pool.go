// Deciding when a handler may run.

package waffobridge

import (
	"context"
	"slices"
	"sync"
)

// A job is either run or dropped, once.
type job struct {
	key       string
	run, drop func()
}

// A pool runs a bounded number of jobs, and one at a time for each key. It outlives the streams,
// because a new stream brings again the events that the old one's handlers are still working on.
type pool struct {
	limit   int
	workers sync.WaitGroup

	mu      sync.Mutex
	running map[string]bool
	waiting []job
}

func newPool(limit int) *pool {
	return &pool{limit: limit, running: map[string]bool{}}
}

// submit drops any job that waits under the same key. The bridge has one delivery in flight for a key,
// so a second means that it has given up on the first.
func (p *pool) submit(next job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.waiting, func(j job) bool { return j.key == next.key }); i >= 0 {
		p.waiting[i].drop()
		p.waiting[i] = next
	} else {
		p.waiting = append(p.waiting, next)
	}
	p.startNext()
}

// dropWaiting is for when a stream ends, since the bridge then hands its deliveries out again.
func (p *pool) dropWaiting() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, j := range p.waiting {
		j.drop()
	}
	p.waiting = nil
}

// wait returns when no job is running, or ctx ends.
func (p *pool) wait(ctx context.Context) {
	ctx, idle := context.WithCancel(ctx)
	go func() {
		p.workers.Wait()
		idle()
	}()
	<-ctx.Done()
}

// startNext needs the lock. Each change to the pool makes room for one job at most.
func (p *pool) startNext() {
	i := slices.IndexFunc(p.waiting, func(j job) bool { return !p.running[j.key] })
	if i < 0 || len(p.running) == p.limit {
		return
	}
	next := p.waiting[i]
	p.waiting = slices.Delete(p.waiting, i, i+1)
	p.running[next.key] = true
	p.workers.Go(func() {
		defer p.finish(next.key)
		next.run()
	})
}

func (p *pool) finish(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.running, key)
	p.startNext()
}
