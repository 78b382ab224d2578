package httpapi

import (
	"slices"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/server"
	"github.com/drover-project/drover/internal/state"
)

// readOwn is read for a reply that depends on policies, roles and the caller's token.
func (c *call) readOwn() *state.Root {
	return c.read(server.GrantTopics(c.rights)...)
}

func (c *call) hasPolicy(name string) bool {
	return slices.ContainsFunc(c.rights.Sources, func(p *model.ACLPolicy) bool { return p.Name == name })
}

func (c *call) seesRole(role *model.ACLRole) bool {
	return c.rights.Management || role != nil && c.rights.Token != nil &&
		slices.ContainsFunc(c.rights.Token.Roles, func(link model.RoleLink) bool { return link.ID == role.ID })
}

func listPolicies(c *call) (list[*api.ACLPolicyStub], error) {
	return listRows(c, c.readOwn(), state.Policies,
		func(p *model.ACLPolicy) bool { return c.rights.Management || c.hasPolicy(p.Name) }, api.NewACLPolicyStub)
}

func readPolicy(c *call) (*model.ACLPolicy, error) {
	policy, err := readRow(c, state.Policies, "ACL policy")
	if !c.rights.Management && !c.hasPolicy(c.subject()) {
		return nil, c.denied(management, "")
	}
	return policy, err
}

func putPolicy(c *call, policy *model.ACLPolicy) (nothing, error) {
	return nothing{}, putRow(c, policy, "policy's name", &policy.Name, c.Server.PutPolicy)
}

func deletePolicy(c *call) (nothing, error) {
	return c.written(c.Server.DeletePolicy(c.ctx, c.subject()))
}

func listRoles(c *call) (list[*model.ACLRole], error) {
	return listRows(c, c.readOwn(), state.Roles, c.seesRole, itself)
}

func readRole(c *call) (*model.ACLRole, error) {
	return c.showRole(state.Roles.Get(c.read(state.Roles.Topic(c.subject())), c.subject()))
}

func readRoleByName(c *call) (*model.ACLRole, error) {
	return c.showRole(c.read(state.Roles.AnyRow()).RoleNamed(c.subject()))
}

func (c *call) showRole(role *model.ACLRole) (*model.ACLRole, error) {
	if !c.seesRole(role) {
		return nil, c.denied(management, "")
	} else if role == nil {
		return nil, notFound("ACL role", c.subject())
	}
	return role, nil
}

func putRole(c *call, role *model.ACLRole) (*model.ACLRole, error) {
	return role, putRow(c, role, "role's ID", &role.ID, c.Server.PutRole)
}

func deleteRole(c *call) (nothing, error) { return c.written(c.Server.DeleteRole(c.ctx, c.subject())) }

func readReplica(c *call) (*api.Replica, error) {
	return server.Replica(c.read(server.ReplicaTopics...)), nil
}
