package login

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

func TestOnlyAFreshTokenOfTheProviderForThisAudienceIsBelieved(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	_, stranger, _ := ed25519.GenerateKey(nil)
	publicPEM := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: assert.Must(x509.MarshalPKIXPublicKey(public))})
	method := &model.AuthMethod{Config: &model.AuthConfig{
		JWTValidationPubKeys: []string{string(publicPEM)}, BoundAudiences: []string{"drover"}, BoundIssuer: []string{"ci"},
	}}
	in := func(d time.Duration) int64 { return time.Now().Add(d).Unix() }
	sign := func(algorithm jose.SignatureAlgorithm, key any, changes map[string]any) string {
		claims := map[string]any{"iss": "ci", "aud": "drover", "exp": in(time.Hour), "iat": in(0)}
		maps.Copy(claims, changes)
		return assert.Must(jwt.Signed(assert.Must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))).Claims(claims).Serialize())
	}
	var providers Providers
	if claims, err := providers.VerifyJWT(t.Context(), method, sign(jose.EdDSA, private, nil)); err != nil || claims["iss"] != "ci" {
		t.Fatalf("a good token gave %v, %v", claims, err)
	}
	for want, token := range map[string]string{
		"none of the method's keys": sign(jose.EdDSA, stranger, nil),
		"no JWT signed with":        sign(jose.HS256, publicPEM, nil),
		"expired":                   sign(jose.EdDSA, private, map[string]any{"exp": in(-time.Hour)}),
		"not valid until":           sign(jose.EdDSA, private, map[string]any{"nbf": in(time.Hour / 2)}),
		"none of the claims":        sign(jose.EdDSA, private, map[string]any{"exp": nil, "iat": nil}),
		"issuer":                    sign(jose.EdDSA, private, map[string]any{"iss": "other"}),
		"audience":                  sign(jose.EdDSA, private, map[string]any{"aud": "other"}),
	} {
		if _, err := providers.VerifyJWT(t.Context(), method, token); !errors.Is(err, ErrRejected) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a rejection with %q", err, want)
		}
	}
}

func TestSelectorsAndNamesSeeTheMappedClaims(t *testing.T) {
	user := assert.Must(Map(&model.AuthMethod{Name: "sso", Config: &model.AuthConfig{
		ClaimMappings:     map[string]string{"/org/team": "team", "level": "level"},
		ListClaimMappings: map[string]string{"groups": "groups"},
	}}, Claims{"org": map[string]any{"team": "shop"}, "level": 3.0, "groups": []any{"ops"}, "admin": "yes"}))
	for selector, want := range map[string]bool{
		``: true, `"ops" in list.groups and value.level == "3"`: true, `value.team matches "^sh"`: true,
		`"op" in list.groups`: false, `value.admin == "yes"`: false, `((`: false,
	} {
		if user.Matches(selector) != want {
			t.Errorf("%s: want %v", selector, want)
		}
	}
	if name, err := user.Fill("${auth_method_name}-${value.team}"); name != "sso-shop" || err != nil {
		t.Errorf("got %q, %v", name, err)
	}
	if _, err := user.Fill("${value.admin}"); err == nil {
		t.Error("a claim that is not mapped was filled in")
	}
	if CheckSelector(strings.Repeat("(", 40)+"a == 1"+strings.Repeat(")", 40)) == nil {
		t.Error("a selector that takes ages to parse was accepted")
	}
}
