package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/acl"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// ErrUnknownToken refuses a secret that this server has no record of.
var ErrUnknownToken = refuse(Forbidden, "Permission denied: ACL token not found: give the Secret ID of a token that has not been deleted, and is of this region or global")

// Grant says whose a secret is, and which policies it has. No secret is the anonymous caller's.
func (s *Server) Grant(root *state.Root, secret string) (*acl.Grant, error) {
	if secret == "" {
		return &acl.Grant{Policies: policiesNamed(root, []string{model.AnonymousPolicy})}, nil
	}
	if identity, ok := acl.CutNodeToken(secret); ok {
		node, hash := state.Nodes.Get(root, identity.ID), sha256.Sum256([]byte(identity.Secret))
		if node == nil || subtle.ConstantTimeCompare(node.SecretHash[:], hash[:]) == 0 {
			return nil, ErrUnknownToken
		}
		return &acl.Grant{Node: node.ID}, nil
	}
	if strings.HasPrefix(secret, acl.ServerPrefix) && subtle.ConstantTimeCompare([]byte(secret), []byte(serverToken(root))) == 1 {
		return &acl.Grant{Server: true}, nil
	}
	if strings.Count(secret, ".") == 2 {
		workload, err := s.WorkloadOf(root, secret)
		if err != nil {
			return nil, refuse(Forbidden, "Permission denied: %s", strings.TrimPrefix(err.Error(), "Permission denied: "))
		}
		return &acl.Grant{Workload: workload, Policies: attachedTo(root, workload)}, nil
	}
	token := root.TokenWithSecret(secret)
	if token == nil {
		return nil, ErrUnknownToken
	} else if token.Expired(time.Now()) {
		return nil, refuse(Forbidden, "Permission denied: ACL token expired at %s", token.ExpirationTime.Format(time.RFC3339))
	}
	names := slices.Clip(token.Policies)
	for _, link := range token.Roles {
		if role := state.Roles.Get(root, link.ID); role != nil {
			for _, policy := range role.Policies {
				names = append(names, policy.Name)
			}
		}
	}
	return &acl.Grant{Token: token, Policies: policiesNamed(root, names)}, nil
}

// GrantTopics is all that can change a grant.
func GrantTopics(r *acl.Rights) []state.Topic {
	topics := []state.Topic{state.Policies.AnyRow(), state.Roles.AnyRow()}
	switch {
	case r.Token != nil:
		topics = append(topics, state.Tokens.Topic(r.Token.AccessorID))
	case r.Workload != nil:
		topics = append(topics, state.Allocs.Topic(r.Workload.Alloc))
	case !r.Node.IsZero():
		topics = append(topics, state.Nodes.Topic(r.Node))
	}
	return topics
}

// Token is what this server sends in place of an ACL token when it reads services for DNS.
func (s *Server) Token() string { return serverToken(s.Store.Root()) }

func serverToken(root *state.Root) string {
	if cluster := state.Cluster.Get(root); cluster != nil && cluster.ServerSecret != "" {
		return acl.ServerPrefix + cluster.ServerSecret
	}
	return ""
}

func policiesNamed(root *state.Root, names []string) (policies []*model.ACLPolicy) {
	for _, name := range names {
		if policy := state.Policies.Get(root, name); policy != nil && !slices.Contains(policies, policy) {
			policies = append(policies, policy)
		}
	}
	return policies
}

func attachedTo(root *state.Root, w *acl.Workload) (policies []*model.ACLPolicy) {
	for _, job := range []string{"", w.JobID} {
		for policy := range state.PoliciesByJob.Rows(root, model.JobKey{Namespace: w.Namespace, ID: job}) {
			if to := policy.JobACL; (to.Group == "" || to.Group == w.Group) && (to.Task == "" || to.Task == w.Task) {
				policies = append(policies, policy)
			}
		}
	}
	return policies
}
