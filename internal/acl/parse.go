package acl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/spelling"
)

const (
	// MaxRules is the most bytes in a policy. Real ones have a few hundred.
	MaxRules   = 256 << 10
	maxPattern = 256

	// maxParsed bounds the bytes of rules whose parsed form is kept. Beyond it, all are forgotten.
	maxParsed = 16 << 20

	variables = "variables"
)

// Parse reads a policy, in HCL or JSON.
func Parse(rules string) (*Policy, error) {
	if len(rules) > MaxRules {
		return nil, fmt.Errorf("a policy may hold at most %d KiB: split it into several", MaxRules>>10)
	}
	blocks, err := config.ParseSettings("rules", []byte(rules))
	if err != nil {
		return nil, err
	}
	p := &Policy{map[string][]rule{}}
	for _, block := range blocks {
		name := strings.ToLower(block.Key)
		switch k, known := kinds[name]; {
		case !known:
			err = block.Unknown(slices.Sorted(maps.Keys(kinds))...)
		case k.named:
			err = p.addNamed(name, k, "", block)
		default:
			err = p.add(name, k, "", block)
		}
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Policy) addNamed(name string, k kind, prefix string, block config.Setting) error {
	labelled, err := block.Block()
	if err != nil {
		return err
	}
	if len(labelled) == 0 || slices.ContainsFunc(labelled, isValue) {
		return block.Errorf(`needs a name, as in %s "NAME" { … }`, block.Key)
	}
	for _, body := range labelled {
		if err := checkPattern(name, body); err != nil {
			return err
		} else if err := p.add(name, k, prefix+body.Key, body); err != nil {
			return err
		}
	}
	return nil
}

func isValue(s config.Setting) bool {
	_, err := s.Block()
	return err != nil
}

func checkPattern(name string, label config.Setting) error {
	const ofNames = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_*"
	switch pattern := label.Key; {
	case pattern == "" || len(pattern) > maxPattern:
		return label.Errorf("must have 1 to %d characters", maxPattern)
	case name == "namespace" && strings.Trim(pattern, strings.ReplaceAll(ofNames, "_", "")) != "":
		return label.Errorf("is an invalid namespace name: use letters, digits, dashes and *")
	case name != variables && strings.Trim(pattern, ofNames) != "":
		return label.Errorf("is an invalid %s name: use letters, digits, dashes, underscores and *", name)
	case strings.HasPrefix(pattern, "/") || strings.Contains(pattern, pathSeparator):
		return label.Errorf("matches no variable: write a path such as team/*, with no slash at its start")
	}
	return nil
}

func (p *Policy) add(name string, k kind, pattern string, block config.Setting) error {
	settings, err := block.Block()
	if err != nil {
		return err
	}
	var words []string
	for _, setting := range settings {
		var more []string
		switch key := strings.ToLower(setting.Key); {
		case key == "policy" && k.policies != nil:
			more, err = k.policy(setting)
		case key == "capabilities" && k.capabilities != nil:
			more, err = k.listed(setting)
		case key == variables && name == "namespace":
			err = p.addVariables(pattern, setting)
		default:
			err = setting.Unknown(k.keys(name)...)
		}
		if err != nil {
			return err
		}
		words = append(words, more...)
	}
	if len(words) == 0 && !k.named {
		return block.Errorf(`says nothing: give it a policy, as in %s { policy = "read" }`, name)
	}
	// Some words are included by way of another.
	for _, word := range slices.Compact(slices.Sorted(slices.Values(words))) {
		words = append(words, strings.Fields(k.capabilities[word])...)
	}
	if slices.Contains(words, "list-jobs") && slices.Contains(words, "read-job") {
		words = append(words, "list-scaling-policies", "read-scaling-policy")
	}
	slices.Sort(words)
	p.rules[name] = append(p.rules[name], rule{pattern, slices.Clone(slices.Compact(words))})
	return nil
}

func (p *Policy) addVariables(namespace string, block config.Setting) error {
	paths, err := block.Block()
	if err != nil {
		return err
	} else if len(paths) == 0 {
		return block.Errorf(`says nothing: give it a path, as in path "app/*" { capabilities = ["read"] }`)
	}
	for _, path := range paths {
		if !strings.EqualFold(path.Key, "path") {
			return path.Unknown("path")
		} else if err := p.addNamed(variables, variablePaths, namespace+pathSeparator, path); err != nil {
			return err
		}
	}
	return nil
}

func (k kind) keys(name string) (keys []string) {
	if k.capabilities != nil {
		keys = append(keys, "capabilities")
	}
	if k.policies != nil {
		keys = append(keys, "policy")
	}
	if name == "namespace" {
		keys = append(keys, variables)
	}
	return keys
}

func (k kind) policy(setting config.Setting) ([]string, error) {
	word, err := setting.Text()
	switch {
	case err != nil || word == "":
		return nil, err
	case word == deny:
		return []string{deny}, nil
	}
	return strings.Fields(k.policies[word]), checkWord(setting, word, k.policies)
}

func (k kind) listed(setting config.Setting) ([]string, error) {
	words, err := setting.Texts()
	for i := 0; err == nil && i < len(words); i++ {
		err = checkWord(setting, words[i], k.capabilities)
	}
	return words, err
}

func checkWord(setting config.Setting, word string, table map[string]string) error {
	if _, ok := table[word]; ok || word == deny {
		return nil
	}
	known := append(slices.Sorted(maps.Keys(table)), deny)
	return setting.Errorf("has the invalid value %.50q%s", word, cmp.Or(spelling.Hint(word, known), "; it takes "+strings.Join(known, ", ")))
}

// Parser remembers the policies that it has read. Its zero value is ready.
type Parser struct {
	mu     sync.RWMutex
	parsed map[string]*Policy
	size   int
}

// Parse is the function Parse, at the price of a lookup for rules that it has seen.
func (p *Parser) Parse(rules string) (*Policy, error) {
	p.mu.RLock()
	policy := p.parsed[rules]
	p.mu.RUnlock()
	if policy != nil {
		return policy, nil
	}
	policy, err := Parse(rules)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.size += len(rules); p.parsed == nil || p.size > maxParsed {
		p.parsed, p.size = map[string]*Policy{}, len(rules)
	}
	p.parsed[rules] = policy
	return policy, nil
}
