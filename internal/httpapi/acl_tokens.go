package httpapi

import (
	"net/http"
	"strings"

	"github.com/drover-project/drover/internal/acl"
	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

var (
	paramGlobalOnly = &param{"global", boolean, "For tokens: only those that work in every region."}

	errNoToken = failure(http.StatusForbidden, "Permission denied: the request carries no ACL token")
)

func bootstrapACLs(c *call, request *api.BootstrapRequest) (*model.ACLToken, error) {
	return c.issued(c.Server.Bootstrap(c.ctx, request.BootstrapSecret))
}

func (c *call) issued(token *model.ACLToken, err error) (*model.ACLToken, error) {
	if err == nil {
		c.setIndex(token.ModifyIndex)
	}
	return token, err
}

// renderToken gives a token's roles their present names, and leaves out those that are gone.
func renderToken(root *state.Root, token *model.ACLToken) *model.ACLToken {
	shown := new(*token)
	shown.Roles = nil
	for _, link := range token.Roles {
		if role := state.Roles.Get(root, link.ID); role != nil {
			shown.Roles = append(shown.Roles, model.RoleLink{ID: role.ID, Name: role.Name})
		}
	}
	return shown
}

func listTokens(c *call) (list[*model.ACLToken], error) {
	root, prefix, globalOnly := c.read(state.Tokens.AnyRow()), c.text(paramPrefix), c.flag(paramGlobalOnly)
	tokens, err := pageByAge(c, state.Tokens.From(root, prefix),
		func(t *model.ACLToken) (uint64, model.ID[model.ACLToken]) {
			id, _ := model.ParseID[model.ID[model.ACLToken]](t.AccessorID) // a server made it
			return t.CreateIndex, id
		},
		func(t *model.ACLToken) bool {
			return strings.HasPrefix(t.AccessorID, prefix) && (t.Global || !globalOnly)
		})
	return listOf(tokens, func(t *model.ACLToken) *model.ACLToken { return tokenStub(root, t) }), err
}

func tokenStub(root *state.Root, token *model.ACLToken) *model.ACLToken {
	stub := renderToken(root, token)
	stub.SecretID = ""
	return stub
}

func readToken(c *call) (*model.ACLToken, error) {
	root := c.read(state.Tokens.Topic(c.subject()))
	if own := c.rights.Token; !c.rights.Management && (own == nil || own.AccessorID != c.subject()) {
		return nil, c.denied(management, "")
	}
	token := state.Tokens.Get(root, c.subject())
	if token == nil {
		return nil, failure(http.StatusNotFound, "ACL token not found") // what was asked for may be a secret
	}
	return renderToken(root, token), nil
}

func readOwnToken(c *call) (*model.ACLToken, error) {
	root := c.readOwn()
	switch { // clients tell by these accessors whether they need a token
	case !c.Config.ACL.Enabled:
		return &model.ACLToken{AccessorID: "acls-disabled", Name: "ACLs disabled token", Type: model.TokenClient}, nil
	case c.token == "":
		return &model.ACLToken{AccessorID: "anonymous", Name: "Anonymous Token", Type: model.TokenClient, Policies: []string{model.AnonymousPolicy}}, nil
	case c.rights.Token == nil:
		return nil, errNoToken
	}
	return renderToken(root, c.rights.Token), nil
}

func readGrant(c *call) (*acl.Grant, error) { return c.Server.Grant(c.readOwn(), c.token) }

func putToken(c *call, token *model.ACLToken) (*model.ACLToken, error) {
	return token, putRow(c, token, "token's accessor", &token.AccessorID, c.Server.PutToken)
}

func deleteToken(c *call) (nothing, error) {
	return c.written(c.Server.DeleteToken(c.ctx, c.subject()))
}

func newOneTimeToken(c *call) (*api.OneTimeTokenResponse, error) {
	if c.rights.Token == nil {
		return nil, errNoToken
	}
	once, err := c.Server.NewOneTimeToken(c.ctx, c.rights.Token.AccessorID)
	if err != nil {
		return nil, err
	}
	c.setIndex(once.ModifyIndex)
	return &api.OneTimeTokenResponse{OneTimeToken: once, Index: c.index}, nil
}

func exchangeOneTimeToken(c *call, request *api.ExchangeRequest) (*api.ExchangeResponse, error) {
	token, index, err := c.Server.ExchangeOneTimeToken(c.ctx, request.OneTimeSecretID)
	_, err = c.written(index, err)
	return &api.ExchangeResponse{Token: token, Index: index}, err
}
