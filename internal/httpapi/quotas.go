package httpapi

import (
	"encoding/base64"

	"github.com/drover-project/drover/internal/acl"
	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/scheduler"
	"github.com/drover-project/drover/internal/state"
)

const (
	readQuotas  capability = "quota:read"
	writeQuotas capability = "quota:write"
)

// seesQuota reports whether rights may read a quota. So may the users of a namespace that it holds back.
func seesQuota(r *acl.Rights, root *state.Root, name string) bool {
	for namespace := range state.NamespacesByQuota.Rows(root, name) {
		if r.Allows(anyInNamespace, namespace.Name) {
			return true
		}
	}
	return r.Allows(readQuotas, "")
}

func listVisibleQuotas[Item any](c *call, root *state.Root, render func(*model.Quota) Item) (list[Item], error) {
	return listRows(c, root, state.Quotas, func(q *model.Quota) bool { return seesQuota(c.rights, root, q.Name) }, render)
}

// findQuota reads the quota that the path names.
func (c *call) findQuota(root *state.Root) (*model.Quota, error) {
	err := c.insist(func(r *acl.Rights) error {
		if !seesQuota(r, root, c.subject()) {
			return c.denied(readQuotas, "")
		}
		return nil
	})
	quota := state.Quotas.Get(root, c.subject())
	if err == nil && quota == nil {
		err = notFound("quota", c.subject())
	}
	return quota, err
}

func listQuotas(c *call) (list[*model.Quota], error) {
	return listVisibleQuotas(c, c.read(state.Quotas.AnyRow(), state.Namespaces.AnyRow()), itself)
}

func readQuota(c *call) (*model.Quota, error) {
	return c.findQuota(c.read(state.Quotas.Topic(c.subject()), state.NamespacesByQuota.Topic(c.subject())))
}

func listQuotaUsages(c *call) (list[*api.QuotaUsage], error) {
	root := c.read(state.UsageTopics...)
	return listVisibleQuotas(c, root, func(quota *model.Quota) *api.QuotaUsage { return c.quotaUsage(root, quota) })
}

func readQuotaUsage(c *call) (*api.QuotaUsage, error) {
	root := c.read(state.UsageTopics...)
	quota, err := c.findQuota(root)
	if err != nil {
		return nil, err
	}
	return c.quotaUsage(root, quota), nil
}

func (c *call) quotaUsage(root *state.Root, quota *model.Quota) *api.QuotaUsage {
	reply := &api.QuotaUsage{Name: quota.Name, Used: map[string]*model.QuotaLimit{}, CreateIndex: quota.CreateIndex, ModifyIndex: max(c.index, quota.ModifyIndex)}
	limit := quota.In(c.Config.Region)
	if limit == nil {
		return reply
	}
	usage := root.QuotaUsage(quota.Name, nil)
	used := limit.RegionLimit.Used(usage)
	used.Storage = &model.QuotaStorage{VariablesMB: model.Mebibytes(usage.VariableBytes), HostVolumesMB: model.Mebibytes(usage.HostVolumeBytes)}
	for _, pool := range limit.RegionLimit.NodePools {
		used.NodePools = append(used.NodePools, &model.QuotaPool{NodePool: pool.NodePool, QuotaResources: pool.Used(root.QuotaUsage(quota.Name, state.InPool(pool.NodePool)))})
	}
	reply.Used[base64.StdEncoding.EncodeToString(limit.Hash)] = &model.QuotaLimit{
		Region: limit.Region, RegionLimit: &used, VariablesLimit: used.Storage.VariablesMB, Hash: limit.Hash,
	}
	return reply
}

func putQuota(c *call, quota *model.Quota) (nothing, error) {
	return nothing{}, putRow(c, quota, "quota's name", &quota.Name, c.Server.PutQuota)
}

func deleteQuota(c *call) (nothing, error) {
	return c.written(c.Server.DeleteQuota(c.ctx, c.subject()))
}

func listShares(c *call) (list[*api.NamespaceShare], error) {
	root := c.read(state.Namespaces.AnyRow(), state.Nodes.AnyRow(), state.Allocs.AnyRow())
	whole := scheduler.Capacity(root)
	return listRows(c, root, state.Namespaces, func(n *model.Namespace) bool { return c.may(anyInNamespace, n.Name) }, func(n *model.Namespace) *api.NamespaceShare {
		reply := &api.NamespaceShare{Name: n.Name, Quota: n.Quota}
		reply.Share, reply.Resource = scheduler.DominantShare(root.Usage(n.Name, nil), whole)
		return reply
	})
}
