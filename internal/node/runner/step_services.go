package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/discovery"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/node/store"
)

// catalogPatience bounds the wait for a catalog to withdraw an instance. Without one in reach, tasks must still stop.
const catalogPatience = 5 * time.Second

// services keeps an allocation's entries in the catalogs. Every hook of its steps does
// the same: it works out from the record what should be offered now, and says so.
type services struct {
	// mu is taken before the allocation's, and held while a provider is called. So
	// whoever finds an instance withdrawn already has also waited for that.
	mu        sync.Mutex
	providers map[string]discovery.Provider // nil until there is a service

	// offers has an entry for the group, under "", and for each task, while they
	// offer services. The allocation's mutex guards it.
	offers map[string]*offer
}

// offer is what a group or a task last told the providers.
type offer struct {
	job     *model.Job // the version that it came from
	checks  []*checkState
	problem error
	// unlisted is why Consul does not have the services that are meant for it.
	unlisted error
}

func groupServicesStep(a *Alloc) step {
	refresh := func(context.Context) error { return a.refreshServices(nil) }
	return step{name: "registering services", setUp: refresh, update: refresh, stopping: refresh, tearDown: refresh}
}

func taskServicesStep(t *Task) step {
	refresh := func(context.Context) error { return t.alloc.refreshServices(t) }
	return step{name: "registering services", started: refresh, update: refresh, stopping: refresh, exited: refresh}
}

func (a *Alloc) newProviders() map[string]discovery.Provider {
	providers := map[string]discovery.Provider{model.ProviderNomad: discovery.NewBuiltin(a.life, reportOutlet{a}, a.record.Services.All())}
	if a.host.Consul != nil {
		providers[model.ProviderConsul] = a.newConsulProvider()
	}
	return providers
}

// refreshServices brings the catalogs up to date for the group, for the given task if any, and for
// tasks that no longer serve. The rest are left to their own hooks, which know when they are ready.
func (a *Alloc) refreshServices(own *Task) error {
	s := &a.services
	s.mu.Lock()
	defer s.mu.Unlock()
	a.mu.Lock()
	group := a.group()
	if s.providers == nil && (a.record.Services != nil || a.record.Notes[consulNote] != nil || len(group.Services) > 0 || a.anyTask(func(t *Task) bool { return len(t.task().Services) > 0 })) {
		s.providers, s.offers = a.newProviders(), map[string]*offer{}
	}
	if s.providers == nil {
		a.mu.Unlock()
		return nil
	}
	job := a.record.Job
	wanted := map[*Task][]*model.Service{nil: slices.DeleteFunc(slices.Clone(group.Services), func(service *model.Service) bool {
		return a.record.Ending || a.isInterrupted(service) && !service.HasProxy()
	})}
	for _, t := range a.tasks {
		if !t.running() || t.interrupted() {
			wanted[t] = nil
		} else if t == own {
			wanted[t] = t.task().Services
		}
	}
	a.mu.Unlock()

	// Not the hook's context, which a stop ends. The wait for a withdrawal must outlast that, since the stopping hook will find it made.
	ctx, cancel := context.WithTimeout(a.life, catalogPatience)
	defer cancel()
	var failures []error
	for t, blocks := range wanted {
		failures = append(failures, a.offerServices(ctx, t, job, blocks))
	}
	return errors.Join(failures...)
}

// isInterrupted reports whether a task behind one of the group's services is about to be stopped, or waits to run again.
func (a *Alloc) isInterrupted(service *model.Service) bool {
	return a.anyTask(func(t *Task) bool { return t.backs(service.TaskName) && t.interrupted() })
}

// backs reports whether the task stands behind a service or a check that names that task, or none.
func (t *Task) backs(named string) bool { return named == t.Name || named == "" && t.hook() == "" }

// interrupted reports whether the task is about to be stopped, or waits to run again.
func (t *Task) interrupted() bool {
	state := &t.record.State
	return t.stopping() || t.record.Restart != store.RestartNone || state.Phase == model.TaskPending && state.StartedAt != 0
}

// groupDelay is the group's shutdown_delay if restarting the task withdraws a service of
// the group. When the allocation ends, that delay is waited out once, for all its tasks.
func (t *Task) groupDelay() time.Duration {
	group := t.alloc.group()
	if group.ShutdownDelay == nil || t.stopping() || !slices.ContainsFunc(group.Services, func(s *model.Service) bool { return t.backs(s.TaskName) }) {
		return 0
	}
	return *group.ShutdownDelay
}

// offerServices makes these the services of a task, or with nil of the group.
func (a *Alloc) offerServices(ctx context.Context, t *Task, job *model.Job, blocks []*model.Service) error {
	owner, exec := "", a.execGroupCheck
	if t != nil {
		owner, exec = t.Name, a.execCheck
	}
	resolved, problem := a.resolveServices(t, blocks)
	a.noteOffer(owner, job, resolved, problem)
	for name, provider := range a.services.providers {
		workload := discovery.Workload{Task: owner, Exec: exec, Observe: func(result discovery.Result) { a.observe(owner, result) }}
		workload.Namespace, workload.Listed = a.consulNamespace(t), func(err error) { a.noteListing(owner, err) }
		workload.Services = slices.DeleteFunc(slices.Clone(resolved), func(s *discovery.Service) bool { return s.Provider != name })
		var err error
		if len(workload.Services) > 0 {
			err = provider.Register(ctx, workload)
		} else {
			err = provider.Deregister(ctx, owner)
		}
		problem = errors.Join(problem, err)
	}
	return problem
}

// resolveServices returns the services that can be offered, and what is wrong with the others.
func (a *Alloc) resolveServices(t *Task, blocks []*model.Service) (resolved []*discovery.Service, problem error) {
	if len(blocks) == 0 {
		return nil, nil
	}
	a.mu.Lock()
	site := discovery.Site{Alloc: a.record.Alloc, Network: a.record.Network, HostIP: a.host.Node().Attributes["unique.network.ip-address"]}
	a.mu.Unlock()
	if t == nil {
		site.Replace = a.Env().Replace
	} else {
		site.Task, site.Replace = t.Name, t.Env().Replace
		if addressed, ok := t.Running().(driver.Addresser); ok {
			site.Driver = addressed.Address()
		}
	}
	for _, block := range blocks {
		if a.services.providers[block.Provider] == nil {
			return nil, errNoConsul
		}
		service, err := site.Resolve(block)
		if err == nil && slices.ContainsFunc(resolved, func(twin *discovery.Service) bool { return twin.ID == service.ID }) {
			err = fmt.Errorf("service %q is declared twice for one port; give one of them another name", service.Name)
		}
		if err == nil && block.HasProxy() {
			a.mu.Lock()
			service.Mesh.Paused = a.isInterrupted(block)
			a.mu.Unlock()
		}
		if problem = errors.Join(problem, err); err == nil {
			service.Token = a.serviceToken(t, block)
			resolved = append(resolved, service)
		}
	}
	return resolved, problem
}

// execGroupCheck fills in what only the task knows, such as ${NOMAD_TASK_DIR}.
func (a *Alloc) execGroupCheck(ctx context.Context, task string, options driver.ExecOptions) (driver.Exit, error) {
	if t, err := a.Task(task); err == nil {
		options.Command = t.Env().ReplaceAll(options.Command)
	}
	return a.execCheck(ctx, task, options)
}

func (a *Alloc) execCheck(ctx context.Context, task string, options driver.ExecOptions) (driver.Exit, error) {
	t, err := a.Task(task)
	if err != nil {
		return driver.Exit{}, err
	}
	switch process := t.Running().(type) {
	case nil:
		return driver.Exit{}, fmt.Errorf("%w: %q", discovery.ErrTaskNotRunning, task)
	case driver.Execer:
		return process.Exec(ctx, options)
	default:
		return driver.Exit{}, fmt.Errorf("the driver %q cannot run a script in a task; use another type of check", t.Config().Driver)
	}
}

// reportOutlet sends the built-in catalog's instances with the allocation's reports.
type reportOutlet struct{ *Alloc }

func (a reportOutlet) Publish(instances []*model.ServiceInstance) {
	a.change(func() {
		if a.record.Services = nil; len(instances) > 0 {
			a.record.Services = &model.AllocServices{Instances: instances}
		}
	})
}

func (a reportOutlet) Confirm(ctx context.Context) error {
	a.mu.Lock()
	// The servers withdrew its instances when they stopped it.
	if !a.record.Alloc.Live() || a.record.Removed || a.abandoned {
		a.mu.Unlock()
		return nil
	}
	saved := a.save()
	a.mu.Unlock()
	err := saved.Wait(ctx)
	if err == nil {
		err = a.host.Flush(ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no server confirmed within %v that an instance is withdrawn, so it may still be listed", catalogPatience)
	}
	return err
}
