package jobspec

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

func computing(expression string) []byte {
	return []byte("job \"j\" {\n meta {\n a = " + expression + "\n }\n}\n")
}

func TestFunctions(t *testing.T) {
	dir := t.TempDir()
	assert.NoError(t, os.WriteFile(filepath.Join(dir, "a.txt"), []byte("hi"), 0o600))
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	assert.NoError(t, err)
	sealed, err := rsa.EncryptPKCS1v15(rand.Reader, &key.PublicKey, []byte("hi")) //nolint:staticcheck // It is what rsadecrypt reads.
	assert.NoError(t, err)
	keyText := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})

	var called strings.Builder
	for expression, want := range map[string]string{
		`[abs(-1), ceil(1.2), floor(1.8), log(8, 2), max(1, 2), min(1, 2), pow(2, 3), signum(-4), parseint("ff", 16)]`:      `[1,2,1,3,2,1,8,-1,255]`,
		`[base64decode("aGk="), base64encode("hi"), urlencode("a b/"), basename("a/b"), dirname("a/b")]`:                    `["hi","aGk=","a+b%2F","b","a"]`,
		`[for h in [md5("a"), sha1("a"), sha256("a"), sha512("a"), bcrypt("a", 4)] : substr(h, 0, 6)]`:                      `["0cc175","86f7e4","ca9781","1f40fc","$2a$04"]`,
		`[strlen(uuidv4()), uuidv5("dns", "a")]`:                                                                            `[36,"4f3f2898-69e3-5a0d-820a-c4e87987dbce"]`,
		`[can(var.x), try(var.x, "d"), convert("1", number), convert([1, 1], set(string))]`:                                 `[false,"d",1,["1"]]`,
		`[cidrhost("10.0.0.0/24", -1), cidrnetmask("10.0.0.0/20")]`:                                                         `["10.0.0.255","255.255.240.0"]`,
		`[cidrsubnet("10.0.0.0/16", 8, 2), cidrsubnets("10.1.0.0/16", 4, 8)]`:                                               `["10.0.2.0/24",["10.1.0.0/20","10.1.16.0/24"]]`,
		`[chunklist([1, 2, 3], 2), coalesce(null, "b"), coalescelist([], [1]), compact(["", "a"])]`:                         `[[[1,2],[3]],"b",[1],["a"]]`,
		`[concat([1], [2]), contains([1], 1), distinct([1, 1]), element([1, 2], 3), flatten([[1], [[2]]])]`:                 `[[1,2],true,[1],2,[1,2]]`,
		`[index(["a", "b"], 1), keys({k = 1}), values({k = 1}), length([1]), lookup({}, "k", 2)]`:                           `["b",["k"],[1],1,2]`,
		`[merge({a = 1}, {b = 2}), range(2), reverse([1, 2]), reverse("ab"), slice([1, 2], 1, 2)]`:                          `[{"a":1,"b":2},[0,1],[2,1],"ba",[2]]`,
		`[setintersection([1, 2], [2]), setproduct([1], [2, 3]), setunion([1], [2]), sort(["b", "a"]), zipmap(["k"], [1])]`: `[[2],[[1,2],[1,3]],[1,2],["a","b"],{"k":1}]`,
		`[csvdecode("a\n1"), jsondecode("[1]"), yamldecode("a: &x [1]\nb: *x"), yamlencode({a = 1})]`:                       `[[{"a":"1"}],[1],{"a":[1],"b":[1]},"\"a\": 1\n"]`,
		`[chomp("a\n"), format("%03d%v", 7, null), formatlist("%s!", ["a"]), indent(1, "a\nb"), join("-", [1, 2])]`:         `["a","007null",["a!"],"a\n b","1-2"]`,
		`[lower("A"), upper("a"), title("ab"), strrev("ab"), replace("aa", "a", "b"), regex_replace("abb", "b+", "c")]`:     `["a","A","Ab","ba","bb","ac"]`,
		`[split(",", "a,b"), trim("-a-", "-"), trimprefix("ab", "a"), trimsuffix("ab", "b"), trimspace(" a")]`:              `[["a","b"],"a","b","a","a"]`,
		`formatdate("YYYY hh", timeadd("2020-01-01T00:00:00Z", "2h"))`:                                                      `"2020 02"`,
		`[file("a.txt"), filebase64("a.txt"), fileexists("b"), fileset(".", "*.txt")]`:                                      `["hi","aGk=",false,["a.txt"]]`,
		`[basename(abspath("x")), pathexpand("x")]`:                                                                         `["x","x"]`,
		`[[{k = 1}][*].k, {for k, v in {a = 1} : k => v if v > 0}, "%{for n in [1, 2]}${n}${X}%{endfor}"]`:                  `[[1],{"a":1},"1${X}2${X}"]`,
		fmt.Sprintf("rsadecrypt(%q, %q)", base64.StdEncoding.EncodeToString(sealed), keyText):                               `"hi"`,
	} {
		text := computing("jsonencode(" + expression + ")")
		called.Write(text)
		assert.Equal(t, expression, mustParse(t, Source{Text: text, Dir: dir, AllowFiles: true}).Meta["a"], want)
		if !strings.Contains(expression, "file(") && !strings.Contains(expression, "abspath(") {
			assert.Equal(t, expression+" on a server", mustParse(t, Source{Text: text}).Meta["a"], want)
		}
	}
	for name := range new(parser).functions() {
		if !regexp.MustCompile(`\b` + name + `\(`).MatchString(called.String()) {
			t.Errorf("%s has no test", name)
		}
	}

	for _, call := range []string{`file("a.txt")`, `filebase64("a.txt")`, `fileexists("a.txt")`, `fileset(".", "*")`, `abspath("a")`, `pathexpand("~")`} {
		refused(t, Source{Text: computing(call), Dir: dir}, "filesystem function disabled")
	}
}

func TestLimits(t *testing.T) {
	doubling := func(format string) []byte {
		text := []byte("locals {\n a0 = \"x\"\n")
		for i := range 60 {
			text = fmt.Appendf(text, " a%d = "+format+"\n", i+1, i, i)
		}
		return append(text, "}\njob \"j\" {}"...)
	}
	aliases := []byte(`a0: &a0 [1]\n`)
	for i := range 40 {
		aliases = fmt.Appendf(aliases, `a%d: &a%[1]d [*a%d, *a%[2]d]\n`, i+1, i)
	}
	const work, deep, long, number = "Too much to compute", "Nested too deeply", "Expression too long", "Number out of range"
	for name, tc := range map[string]struct {
		text  []byte
		cause string
	}{
		"size":            {make([]byte, 3<<20), "File too large"},
		"tokens":          {computing("[" + strings.Repeat("1,", 130_000) + "]"), "File too large"},
		"brackets":        {computing(strings.Repeat("(", 5000)), deep},
		"directives":      {computing(`"` + strings.Repeat("%{if true}", 500) + `"`), deep},
		"negations":       {computing(strings.Repeat("!", 5000) + "true"), long},
		"conditions":      {computing(strings.Repeat("true ? 1 : ", 5000) + "1"), long},
		"lines":           {computing("<<E\n" + strings.Repeat("a\n", 50_000) + "E"), work},
		"loops":           {computing(`[for a in range(999) : [for b in range(999) : [for c in range(999) : 1 if false]]]`), work},
		"doubled text":    {doubling(`"${local.a%d}${local.a%d}"`), work},
		"doubled list":    {doubling(`[local.a%d, local.a%d]`), work},
		"caught by try":   {computing(`try(format("%999999999s", "a"), "x")`), work},
		"indent":          {computing(`indent(999999999, "a\nb")`), work},
		"replace":         {computing(`replace(format("%99999s", ""), " ", format("%99999s", ""))`), work},
		"regex_replace":   {computing(`regex_replace(format("%50000s", "a"), "( *b)| ", "")`), work},
		"product":         {computing(`setproduct(range(999), range(999), range(999))`), work},
		"fractions":       {computing(`distinct([for n in range(999) : n / 7])`), work},
		"bcrypt":          {computing(`bcrypt("a", 31)`), work},
		"aliases":         {computing(`yamldecode("` + string(aliases) + `")`), work},
		"literal":         {computing(`{a = 1}[1e600000000]`), number},
		"operand":         {computing(`"1e600000000" % 7`), number},
		"formatted":       {computing(`format("%d", "1e600000000")`), number},
		"expanded blocks": {inTask(`dynamic "service" { for_each = range(60); content { ` + strings.Repeat("check {}\n", 999) + ` } }`), "Too many blocks"},
	} {
		t.Run(name, func(t *testing.T) { refused(t, Source{Text: tc.text}, tc.cause) })
	}
}

func TestLargeRealJobsAreWithinTheLimits(t *testing.T) {
	job := mustParse(t, Source{Text: lines(`locals { apps = {for n in range(500) : "app-${n}" => {port = 8000 + n}} }
job "j" { dynamic "group" { for_each = local.apps; labels = [group.key]; content { task "t" { env { PORT = local.apps[group.key].port } } } } }
locals { dashboard = <<E
` + strings.Repeat(strings.Repeat("x", 50)+"\n", 3000) + "E\n}")})
	assert.Equal(t, "port", job.Group("app-499").Tasks[0].Env["PORT"], "8499")
}
