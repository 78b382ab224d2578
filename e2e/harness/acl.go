//go:build linux

package harness

import (
	"errors"

	"github.com/hashicorp/nomad/api"
)

// ACLsOn is the config of an agent that demands tokens.
const ACLsOn = `acl { enabled = true }`

// Bootstrap returns the secret of the first management token, which the agent's API client sends from then on.
func (a *Agent) Bootstrap() string {
	a.t.Helper()
	token, _, err := a.API.ACLTokens().Bootstrap(nil)
	Must(a.t, err)
	a.API = a.Client(token.SecretID)
	return token.SecretID
}

// TokenWith makes a policy, and a token of the same name that has it alone.
func (a *Agent) TokenWith(name, rules string) *api.ACLToken {
	a.t.Helper()
	_, err := a.API.ACLPolicies().Upsert(&api.ACLPolicy{Name: name, Rules: rules}, nil)
	Must(a.t, err)
	token, _, err := a.API.ACLTokens().Create(&api.ACLToken{Name: name, Type: "client", Policies: []string{name}}, nil)
	Must(a.t, err)
	return token
}

// AwaitKeyring waits for a key to sign and encrypt with, which a new cluster may get a moment after its leader.
func (a *Agent) AwaitKeyring() {
	a.t.Helper()
	Eventually(a.t, func() error {
		keys, _, err := a.API.Keyring().List(nil)
		if err == nil && len(keys) == 0 {
			err = errors.New("the keyring is empty")
		}
		return err
	})
}
