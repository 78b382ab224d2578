//go:build linux

package security

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestEventStreamShowsOnlyWhatTheTokenMayRead(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	node := c.addNode()
	c.addNamespaces("red", "hidden")
	c.Submit(idleJob("red", "open", 0))
	c.Submit(idleJob("hidden", "secret", 0))
	created := c.createToken(api.ACLToken{Policies: []string{"any"}})
	tokens := map[string]string{
		"root":  c.root,
		"none":  "",
		"red":   c.tokenWith(namespaceRule("red", "read")),
		"all":   c.tokenWith(namespaceRule("*", "read")),
		"nodes": c.tokenWith(`node { policy = "read" }`),
	}

	var streams sync.WaitGroup
	for _, event := range []struct {
		topic                   api.Topic
		namespace, key, allowed string
	}{
		{api.TopicJob, "red", "open", "root all red"},
		{api.TopicJob, "hidden", "secret", "root all"},
		{api.TopicJob, "*", "secret", "root all"},
		{api.TopicNode, "red", node.NodeID, "root nodes"},
		{"ACLToken", "red", created.AccessorID, "root"},
		{api.TopicAll, "red", created.AccessorID, "root"},
	} {
		for name, token := range tokens {
			client, want := c.Client(token), slices.Contains(strings.Fields(event.allowed), name)
			// A refusal may come as a status, as the end of the stream or as silence.
			wait := 3 * time.Second
			if want {
				wait = h.Patience
			}
			streams.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), wait)
				defer cancel()
				if got := replays(ctx, client, event.topic, event.namespace, event.key); got != want {
					t.Errorf("token %q sees %s on topic %s in namespace %s: %v, want %v", name, event.key, event.topic, event.namespace, got, want)
				}
			})
		}
	}
	streams.Wait()
}

// replays tells whether a stream from the first index brings an event with the given key.
func replays(ctx context.Context, client *api.Client, topic api.Topic, namespace, key string) bool {
	stream, err := client.EventStream().Stream(ctx, map[api.Topic][]string{topic: {"*"}}, 1, in(namespace))
	if err != nil {
		return false
	}
	for batch := range stream {
		if slices.ContainsFunc(batch.Events, func(event api.Event) bool { return event.Key == key }) {
			return true
		}
	}
	return false
}

func TestNodeSecretIsInNoReply(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	stream := h.Open(t, c.Agent, "GET", "/v1/event/stream?topic=Node", "", "X-Nomad-Token", c.root)
	node := c.addNode()

	replies := map[string]string{}
	for lines := bufio.NewReader(stream.Body); !strings.Contains(replies["the event stream"], node.NodeID); {
		line, err := lines.ReadString('\n')
		h.Must(t, err)
		replies["the event stream"] = line
	}
	for _, path := range []string{"/v1/nodes", "/v1/node/" + node.NodeID, "/v1/node/pool/default/nodes"} {
		_, replies[path] = call(t, c.Agent, c.root, "GET "+path, nil)
	}
	_, replies["the node's own agent"] = call(t, node, c.root, "GET /v1/agent/self", nil)

	secret := regexp.MustCompile(`"SecretID":\s*"[^"]`)
	for source, reply := range replies {
		h.Equal(t, fmt.Sprintf("%s describes the node", source), strings.Contains(reply, node.NodeID), true)
		h.Equal(t, fmt.Sprintf("%s shows a secret", source), secret.MatchString(reply), false)
	}
}

func TestDroverEndsAnEventStreamWithItsTokenAndSendsNoSecret(t *testing.T) {
	t.Parallel()
	c := startSecured(t, `acl { token_min_expiration_ttl = "1s" }`)
	c.addNamespaces("red", "hidden")
	c.putPolicy("red", namespaceRule("red", "read"))
	open := func(token string) *bufio.Reader {
		reply := h.Open(t, c.Agent, "GET", "/v1/event/stream?namespace=*", "", "X-Nomad-Token", token)
		h.Equal(t, "status", reply.StatusCode, http.StatusOK)
		return bufio.NewReader(reply.Body)
	}
	upTo := func(stream *bufio.Reader, word string) (text string) {
		for !strings.Contains(text, word) {
			line, err := stream.ReadString('\n')
			if text += line; err != nil {
				t.Fatalf("no %q before %v:\n%s", word, err, text)
			}
		}
		return text
	}
	deleted := c.createToken(api.ACLToken{Policies: []string{"red"}})
	c.putPolicy("wide", namespaceRule("*", "read"))
	narrowed := c.createToken(api.ACLToken{Policies: []string{"red", "wide"}})
	expiring := c.createToken(api.ACLToken{Policies: []string{"red"}, ExpirationTTL: 5 * time.Second})
	streams := map[*api.ACLToken]*bufio.Reader{}
	for _, token := range []*api.ACLToken{expiring, deleted, narrowed} {
		streams[token] = open(token.SecretID)
	}
	c.putPolicy("wide", `agent { policy = "read" }`)
	c.Submit(idleJob("hidden", "secret", 0))
	c.Submit(idleJob("red", "open", 0))
	h.Equal(t, "a narrowed token sees the hidden job", strings.Contains(upTo(streams[narrowed], `"open"`), "secret"), false)

	_, err := c.API.ACLTokens().Delete(deleted.AccessorID, nil)
	h.Must(t, err)
	for token, cause := range map[*api.ACLToken]string{deleted: "Permission denied", expiring: "token expired"} {
		upTo(streams[token], cause)
		_, err := streams[token].ReadByte()
		h.Equal(t, "after the refusal", err, io.ErrUnexpectedEOF)
	}

	c.putVariable("red", "db", "hunter2")
	c.expect(http.StatusOK, c.root, "PUT /v1/acl/auth-method", object{
		"Name": "sso", "Type": "OIDC", "TokenLocality": "local", "MaxTokenTTL": "1h",
		"Config": object{"OIDCDiscoveryURL": c.URL, "OIDCClientID": "id", "OIDCClientSecret": "hunter2", "AllowedRedirectURIs": []string{c.URL}},
	})
	all := upTo(open(c.root), "ACLAuthMethodUpserted")
	h.Mentions(t, all, "ACLTokenDeleted", deleted.AccessorID, "ACLPolicyUpserted")
	for _, secret := range []string{c.root, deleted.SecretID, narrowed.SecretID, "hunter2"} {
		h.Equal(t, "the stream holds "+secret, strings.Contains(all, secret), false)
	}
}
