package cli

import (
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/assert"
)

func TestAVariablesFileReadsBackWhatWasShown(t *testing.T) {
	want := api.Variable{Items: map[string]string{"for": "${x} %{y}", "a.b c": "two\r\nlines \"quoted\"", "plain": ""}}
	want.Namespace, want.Path, want.ModifyIndex, want.ModifyTime = "shop", "a/b", 7, 1790000000123456789
	text := "\ufeff" + strings.ReplaceAll(string(variableHCL(want)), "\n", "\r\n")
	got, err := parseVariable("file", "", cleanText([]byte(text)))
	assert.NoError(t, err)
	equal(t, got, want)

	for _, example := range []string{exampleVariableHCL, exampleVariableJSON} {
		got, err := parseVariable("file", "", example)
		assert.NoError(t, err)
		equal(t, got.Items, map[string]string{"key1": "value 1", "key2": "value 2"})
	}
}

func TestMistakesWithVariablesAreNamedWithoutTheirValues(t *testing.T) {
	withoutAgent(t)
	for _, tc := range []struct{ line, stdin, want string }{
		{"var put a hunter2", "", "item 1 is not of the form KEY=VALUE"},
		{"var put key=hunter2", "", "has no path"},
		{"var put a k=-", "hunter2\xff", "not UTF-8"},
		{"var put a -", `itmes { k = "hunter2" }`, "itmes"},
		{"var put a -", `{"Itmes": {"k": "hunter2"}}`, "Itmes"},
		{"var put -out yaml a k=hunter2", "", "-out must be"},
		{"var put -force -check-index 3 a k=hunter2", "", "cannot be used together"},
		{"var get -out go-template a", "", "go together"},
		{"operator root keyring rotate", "", "-now"},
		{"operator snapshot restore -wrapping-key - backup.snap", "hunter2", "not a wrapping key"},
	} {
		_, text := run(t, 1, tc.stdin, strings.Fields(tc.line)...)
		if mentions(t, text, tc.want); strings.Contains(text, "hunter2") {
			t.Errorf("%s shows the value: %s", tc.line, text)
		}
	}
}
