package httpapi

// A call is judged where its handler runs, and by the leader before it goes on to a node.
// The route's own capability is checked here. A handler asks for more with require, and filters with may.

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/acl"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// A demand is something that the caller's rights must allow for as long as the call lasts.
type demand func(*acl.Rights) error

// anyName stands for "at least one" namespace or pool. Nothing can have it as its name.
const anyName = allNamespaces

var errACLsOff = badRequest("ACL support disabled: set acl { enabled = true } in every agent's config")

// denied begins with the words that clients look for.
func (c *call) denied(needs capability, name string) error {
	lacking := string(needs)
	if name != "" && name != anyName {
		lacking += fmt.Sprintf(" on %.200q", name)
	}
	if c.token == "" {
		return failure(http.StatusForbidden, "Permission denied: this needs %s, and no token was sent: set NOMAD_TOKEN, -token or the X-Nomad-Token header", lacking)
	}
	return failure(http.StatusForbidden, "Permission denied: the token lacks %s", lacking)
}

// authorize gives the call its rights, and refuses it unless they allow its route.
func (c *call) authorize() error {
	switch on := c.Config.ACL.Enabled; {
	case c.route.needs == theLeader:
		return c.requireLeader()
	case !on && needsACLs(c.route.path):
		return errACLsOff
	case !on && c.route.needs != anyNode:
		c.rights = acl.Unrestricted
		return nil
	case c.route.needs == anyone:
		return nil
	}
	c.demands = []demand{c.checkRoute}
	return c.judge()
}

// requireLeader guards the routes by which the leader gives a node orders. They name no
// node and no allocation, so no user's request is ever passed on to them.
func (c *call) requireLeader() error {
	if c.from != fromDialBack {
		return failure(http.StatusForbidden, "Permission denied: only the leader makes this request, of a node")
	}
	return nil
}

func needsACLs(path string) bool {
	return strings.HasPrefix(path, "/v1/acl/") && !strings.HasPrefix(path, "/v1/acl/identity/") && path != "/v1/acl/token/self"
}

// judge looks the caller's rights up afresh, and holds them to all that has been demanded.
func (c *call) judge() (err error) {
	if c.Server != nil {
		c.judged = c.Server.Store.Root()
	}
	c.allowed = nil
	if c.rights, err = c.rightsThatMeet(c.ctx, c.demands); err != nil {
		c.rights = acl.Nobody
	}
	return err
}

func (c *call) checkRoute(r *acl.Rights) error {
	if !r.Node.IsZero() && c.isBusinessOf(r.Node) {
		return nil
	}
	if name := c.scope(); !holds(r, c.route.needs, name) {
		return c.denied(c.route.needs, name)
	}
	return nil
}

// holds reports whether rights have a capability on the namespace, pool or volume of that name.
func holds(r *acl.Rights, needs capability, name string) bool {
	switch kind, _ := needs.Split(); {
	case needs == anyNode:
		return !r.Node.IsZero()
	case needs == anyCaller || r.Management:
		return true
	case needs == readServices:
		return r.Workload != nil || !r.Node.IsZero() || r.Server || holds(r, readJobs, name)
	case name == anyName:
		return r.AllowsSome(needs)
	case kind == "variables":
		return r.AllowsSomeVariable(needs, name)
	}
	return r.Allows(needs, name)
}

// scope is what the route's capability is needed on. An object that is named by its ID is
// guarded by its own namespace. If there is none such, the handler will say so.
func (c *call) scope() string {
	names := func(variable string) bool { return strings.Contains(c.route.path, variable) }
	switch kind, _ := c.route.needs.Split(); {
	case kind != "namespace" && kind != "variables" && kind != "node_pool":
		return ""
	case names(":node_pool"), names(":namespace"):
		return c.subject()
	case kind == "node_pool", c.route.handler.locates:
		return anyName // the body names it, and the handler checks that
	case names(":alloc_id"), slices.Contains(c.route.params, paramAllocID):
		if alloc := c.subjectAlloc(); alloc != nil {
			return alloc.Job.Namespace
		}
	case names(":eval_id"):
		if eval := subjectIn(c, state.Evals); eval != nil {
			return eval.Job.Namespace
		}
	case names(":deployment_id"):
		if deployment := subjectIn(c, state.Deployments); deployment != nil {
			return deployment.Job.Namespace
		}
	case names(":host_volume_id"):
		if volume := subjectIn(c, state.HostVolumes); volume != nil {
			return volume.Namespace
		}
	case names(":claim_id"):
		if claim := subjectIn(c, state.VolumeClaims); claim != nil {
			return claim.Namespace
		}
	case names(":policy_id"):
		if policy := state.ScalingPolicies.Get(c.Server.Store.Root(), c.subject()); policy != nil {
			return policy.Namespace
		}
	default:
		return c.namespace()
	}
	return anyName
}

func subjectIn[Kind, Row any](c *call, table *state.Table[model.ID[Kind], Row]) *Row {
	id, _ := pathID[model.ID[Kind]](c) // no row has the zero ID
	return table.Get(c.Server.Store.Root(), id)
}

// subjectAlloc asks the node first, which keeps an allocation's files after the servers have forgotten it.
func (c *call) subjectAlloc() *model.Allocation {
	id, _ := c.allocID() // none has the zero ID
	if c.Node != nil {
		if running, err := c.Node.Alloc(id); err == nil {
			alloc, _ := running.Assigned()
			return alloc
		}
	}
	if c.Server == nil {
		return nil
	}
	return state.Allocs.Get(c.Server.Store.Root(), id)
}

// isBusinessOf reports whether a node may make the request for itself: to drain when it
// stops, or to take over the disk of an allocation that one of its own replaces.
func (c *call) isBusinessOf(node model.NodeID) bool {
	if c.Server == nil {
		return c.vouchedNode() == node
	}
	switch c.route.method + " " + c.route.path {
	case "GET /v1/node/:node_id":
		return true
	case "PUT /v1/node/:node_id/drain", "GET /v1/node/:node_id/allocations":
		return c.subject() == node.String()
	case "GET /v1/allocation/:alloc_id", "GET /v1/client/allocation/:alloc_id/snapshot", "DELETE /v1/client/allocation/:alloc_id/snapshot":
		wanted := c.subjectAlloc()
		if wanted == nil || wanted.NodeID == node {
			return true
		}
		root := c.Server.Store.Root()
		for heir := range state.AllocsByNode.Rows(root, node) {
			if heir.Ended() {
				continue
			}
			// One that was stopped before it could inherit leaves the disk with its own predecessor.
			for ; heir != nil; heir = state.Allocs.Get(root, heir.Ties().Previous) {
				if heir.ID == wanted.ID {
					return true
				}
			}
		}
	}
	return false
}

func (c *call) insist(d demand) error {
	if c.demands != nil {
		c.demands = append(c.demands, d)
	}
	return d(c.rights)
}

// require refuses a caller that lacks a capability on the namespace, pool or volume of that name.
func (c *call) require(needs capability, name string) error {
	return c.insist(func(r *acl.Rights) error {
		if !holds(r, needs, name) {
			return c.denied(needs, name)
		}
		return nil
	})
}

// reach is what a capability is needed on by a request that names no one object.
func (c *call) reach(needs capability) string {
	switch kind, _ := needs.Split(); {
	case kind == "node_pool", needs == anyInNamespace:
		return anyName
	case kind == "namespace", kind == "variables":
		return c.namespace()
	}
	return ""
}

// requireAny refuses a caller who has none of the capabilities within the request's reach.
func (c *call) requireAny(needs ...capability) error {
	return c.insist(func(r *acl.Rights) error {
		if slices.ContainsFunc(needs, func(one capability) bool { return holds(r, one, c.reach(one)) }) {
			return nil
		}
		return c.denied(needs[0], c.reach(needs[0]))
	})
}

// requireVariable refuses a caller that may not do something to a variable of the request's namespace.
func (c *call) requireVariable(operation acl.Capability, path string) error {
	return c.insist(func(r *acl.Rights) error {
		if !r.AllowsVariable(operation, c.namespace(), path) {
			return c.denied(operation, path)
		}
		return nil
	})
}

// requireVolumes refuses a job that reaches storage which its sender may not.
func (c *call) requireVolumes(job *model.Job) error {
	for _, group := range job.TaskGroups {
		if group == nil {
			continue // validation refuses it
		}
		for _, volume := range group.Volumes {
			var err error
			switch {
			case volume == nil:
			case volume.Type == "csi":
				err = cmp.Or(c.require(mountCSI, job.Namespace), c.require(readPlugins, ""))
			case volume.ReadOnly:
				err = c.require(mountReadOnly, volume.Source)
			default:
				err = c.require(mountReadWrite, volume.Source)
			}
			if err != nil {
				return err
			}
		}
		if slices.ContainsFunc(group.Tasks, func(t *model.Task) bool { return t != nil && t.CSIPluginConfig != nil }) {
			if err := c.require(registerPlugins, job.Namespace); err != nil {
				return err
			}
		}
	}
	return nil
}

type permission struct {
	needs capability
	name  string
}

// may is holds for the rows of a list, which ask the same few questions many times.
func (c *call) may(needs capability, name string) bool {
	if c.rights.Management {
		return true
	} else if c.allowed == nil {
		c.allowed = map[permission]bool{}
	}
	allowed, known := c.allowed[permission{needs, name}]
	if !known {
		allowed = holds(c.rights, needs, name)
		c.allowed[permission{needs, name}] = allowed
	}
	return allowed
}
