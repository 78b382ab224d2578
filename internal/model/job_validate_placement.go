package model

import (
	"slices"
	"strconv"
	"strings"
)

var (
	affinityOperators = []string{
		"=", "==", "is", "!=", "not", "<", "<=", ">", ">=", OperatorRegexp, OperatorVersion, OperatorSemver,
		OperatorSetContains, OperatorSetContainsAll, OperatorSetContainsAny,
	}
	constraintOperators = append(slices.Clip(affinityOperators),
		OperatorIsSet, OperatorIsNotSet, OperatorDistinctHosts, OperatorDistinctProperty)
	nodeTargets = []string{"${node.unique.id}", "${node.unique.name}", "${node.datacenter}", "${node.class}", "${node.pool}"}
)

func (v *validator) checkPlacement(constraints []*Constraint, affinities []*Affinity, spreads []*Spread) {
	if v.job.Type == JobTypeSystem {
		if len(affinities) > 0 {
			v.fail("System jobs may not have an affinity block, as they run on every node that fits; use a constraint")
		}
		if len(spreads) > 0 {
			v.fail("System jobs may not have a spread block, as they run on every node that fits; remove it")
		}
	}
	v.checkRules(constraints, affinities)
	for i, spread := range spreads {
		v.enterNth("spread", i)
		v.checkSpread(spread)
		v.leave()
	}
}

func (v *validator) checkRules(constraints []*Constraint, affinities []*Affinity) {
	for i, constraint := range constraints {
		v.enterNth("constraint", i)
		v.checkConstraint(constraint)
		v.leave()
	}
	for i, affinity := range affinities {
		v.enterNth("affinity", i)
		v.checkAffinity(affinity)
		v.leave()
	}
}

func (v *validator) checkConstraint(c *Constraint) {
	v.oneOf("Unknown constraint type", c.Operand, constraintOperators...)
	switch c.Operand {
	case OperatorDistinctHosts:
		if _, err := strconv.ParseBool(c.RTarget); c.RTarget != "" && err != nil {
			v.warn("distinct_hosts takes true or false, and %q counts as true", c.RTarget)
		}
		return
	case OperatorDistinctProperty:
		if count, err := strconv.Atoi(c.RTarget); c.RTarget != "" && (err != nil || count < 1) {
			v.fail("Distinct Property must have an allowed count of 1 or greater; got %q", c.RTarget)
		}
	case OperatorIsSet, OperatorIsNotSet:
		if c.RTarget != "" {
			v.fail("Operator %q does not support an RTarget; remove the value", c.Operand)
		}
	default:
		v.checkComparison(c.Operand, c.RTarget)
	}
	if c.LTarget == "" {
		v.fail(`no attribute provided but is required by operator %q; add one, such as "${attr.kernel.name}"`, c.Operand)
	} else if !isNodeTarget(c.LTarget) {
		v.fail("unsupported attribute %q; use ${attr.NAME}, ${meta.NAME} or one of %s%s",
			c.LTarget, strings.Join(nodeTargets, ", "), didYouMean(c.LTarget, nodeTargets))
	}
	v.warnOfPlainText(c.LTarget, c.RTarget)
}

// warnOfPlainText is for a rule that names nothing of the node, and so is the same for all.
func (v *validator) warnOfPlainText(attribute, value string) {
	if attribute != "" && !strings.Contains(attribute+value, "${") {
		v.warn("the attribute %.100q is plain text, the same on every node; write ${...} to name one of the node's", attribute)
	}
}

// isNodeTarget reports whether target is plain text or names something that nodes can have.
func isNodeTarget(target string) bool {
	reference, isReference := strings.CutPrefix(target, "${")
	if !isReference {
		return true
	}
	root, _, _ := strings.Cut(reference, ".")
	return strings.HasSuffix(target, "}") && (root == "attr" || root == "meta" || root == "device") ||
		slices.Contains(nodeTargets, target)
}

func (v *validator) checkComparison(operator, value string) {
	if value == "" {
		v.fail("Operator %q requires an RTarget; add a value", operator)
	} else if _, err := CompileOperator(operator, value); err != nil && slices.Contains(affinityOperators, operator) {
		// Clients look for Nomad's phrases, which begin with a capital.
		v.fail("%s%s", strings.ToUpper(err.Error()[:1]), err.Error()[1:])
	}
}

func (v *validator) checkAffinity(a *Affinity) {
	v.oneOf("Unknown affinity operator", a.Operand, affinityOperators...)
	v.checkComparison(a.Operand, a.RTarget)
	if a.LTarget == "" {
		v.fail(`No LTarget provided but is required; add an attribute, such as "${node.datacenter}"`)
	} else if !isNodeTarget(a.LTarget) {
		v.warn("no node can have the attribute %q%s", a.LTarget, didYouMean(a.LTarget, nodeTargets))
	}
	v.warnOfPlainText(a.LTarget, a.RTarget)
	if *a.Weight == 0 {
		v.fail("Affinity weight cannot be zero; use 1 to 100 to prefer nodes, or -1 to -100 to avoid them")
	} else if *a.Weight < -100 || *a.Weight > 100 {
		v.fail("Affinity weight must be within the range [-100,100]; got %d", *a.Weight)
	}
}

func (v *validator) checkSpread(s *Spread) {
	if s.Attribute == "" {
		v.fail(`Missing spread attribute; add one, such as "${node.datacenter}"`)
	} else if !isNodeTarget(s.Attribute) {
		v.warn("no node can have the attribute %q%s", s.Attribute, didYouMean(s.Attribute, nodeTargets))
	}
	v.warnOfPlainText(s.Attribute, "")
	if *s.Weight < 1 || *s.Weight > 100 {
		v.fail("Spread block must have a positive weight from 0 to 100; got %d", *s.Weight)
	}
	var values nameSet
	sum := 0
	for _, target := range s.SpreadTarget {
		if values.repeats(target.Value) {
			v.fail("Spread target value %q already defined; keep one target for it", target.Value)
		}
		if target.Percent < 0 || target.Percent > 100 {
			v.fail("Spread target percentage for value %q must be between 0 and 100; got %d", target.Value, target.Percent)
			continue
		}
		sum += target.Percent
	}
	if sum > 100 {
		v.fail("Sum of spread target percentages must not be greater than 100%%; got %d%%", sum)
	}
}
