package config

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-sockaddr"
	"github.com/hashicorp/go-sockaddr/template"
)

// expand fills in a template such as {{ GetPrivateIP }} and returns the distinct words of the result.
func (r *resolver) expand(key, text string) []string {
	if strings.Contains(text, "{{") {
		filled, err := template.Parse(text)
		r.require(err == nil, key, "has a faulty template: %v", err)
		r.require(err != nil || strings.TrimSpace(filled) != "", key, "is %q, which matches nothing on this host", text)
		text = filled
	}
	return distinct(strings.Fields(text))
}

func (r *resolver) expandOne(key, text string) string {
	words := r.expand(key, text)
	r.require(len(words) <= 1, key, `must give one address, not %q; in a template, add | limit 1`, words)
	return first(words)
}

func (r *resolver) addresses() {
	r.BindAddr = cmp.Or(r.host("bind_addr", r.expandOne("bind_addr", r.BindAddr)), "0.0.0.0")

	hosts := r.expand("addresses.http", r.Addresses.HTTP)
	if len(hosts) == 0 {
		hosts = []string{r.BindAddr}
	}
	r.Listen.HTTP = nil
	for i := range hosts {
		hosts[i] = cmp.Or(r.host("addresses.http", hosts[i]), r.BindAddr)
		r.Listen.HTTP = append(r.Listen.HTTP, hostPort(hosts[i], r.Ports.HTTP))
	}
	dns := r.dnsAddress()
	r.Addresses = Addresses{
		DNS:  dns,
		HTTP: strings.Join(hosts, " "),
		RPC:  cmp.Or(r.host("addresses.rpc", r.expandOne("addresses.rpc", r.Addresses.RPC)), r.BindAddr),
		Serf: cmp.Or(r.host("addresses.serf", r.expandOne("addresses.serf", r.Addresses.Serf)), r.BindAddr),
	}
	r.Listen.RPC = hostPort(r.Addresses.RPC, r.Ports.RPC)
	r.Listen.Serf = hostPort(r.Addresses.Serf, r.Ports.Serf)

	r.advertise("advertise.http", &r.AdvertiseAddrs.HTTP, hosts[0], r.Ports.HTTP)
	if r.Server.Enabled { // a node listens on neither
		r.advertise("advertise.rpc", &r.AdvertiseAddrs.RPC, r.Addresses.RPC, r.Ports.RPC)
		r.advertise("advertise.serf", &r.AdvertiseAddrs.Serf, r.Addresses.Serf, r.Ports.Serf)
	}
}

// dnsAddress returns the host of the dns port, which is opened only if it is set.
func (r *resolver) dnsAddress() string {
	r.require(r.AdvertiseAddrs.DNS == "", "advertise.dns", "is told to nobody; remove it")
	if r.Listen.DNS = ""; r.Ports.DNS == 0 {
		r.require(r.Addresses.DNS == "", "addresses.dns", "needs a port: set ports { dns = 8600 }")
		return ""
	}
	r.port("ports.dns", r.Ports.DNS)
	host := cmp.Or(r.host("addresses.dns", r.expandOne("addresses.dns", r.Addresses.DNS)), r.BindAddr)
	r.Listen.DNS = hostPort(host, r.Ports.DNS)
	return host
}

// host checks an address to bind, and returns "" for a faulty one.
func (r *resolver) host(key, text string) string {
	if _, _, err := net.SplitHostPort(text); err == nil {
		r.require(false, key, "is %q, but takes no port; set that in the ports block", text)
		return ""
	}
	return strings.Trim(text, "[]")
}

// advertise completes the address that others are told. Unless set, it is the
// one that is bound or, if all are, the host's private address.
func (r *resolver) advertise(key string, address *string, bound string, port int) {
	text := r.expandOne(key, *address)
	if *address == "" {
		text = bound
		if ip, err := netip.ParseAddr(bound); err == nil && ip.IsUnspecified() {
			text = r.ownIP()
			r.require(text != "", key, "must be set, or else bind_addr, as this host has no address that others could reach")
		}
	}
	if text != "" {
		*address = r.withPort(key, text, port)
	}
}

func (r *resolver) ownIP() string {
	if r.foundIP == "" {
		r.foundIP, _ = sockaddr.GetPrivateIP() // the caller reports an empty result
	}
	if r.foundIP == "" {
		r.foundIP, _ = sockaddr.GetPublicIP()
	}
	return r.foundIP
}

// withPort returns an address as host:port, with the given port if it has none.
func (r *resolver) withPort(key, address string, port int) string {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	} else if port, err = strconv.Atoi(portText); err != nil || !isPort(port) {
		host = ""
	}
	_, notIP := netip.ParseAddr(host)
	valid := host != "" && (notIP == nil || !strings.ContainsAny(host, ":/@"))
	r.require(valid, key, "must give a host or host:port, such as 10.0.0.1 or example.com:4647")
	return hostPort(host, port)
}

// servers gathers the lists of a node's servers into one.
func (r *resolver) servers() {
	join := &r.Client.ServerJoin
	all := slices.Concat(
		r.joinAddresses("client.servers", r.Client.Servers, defaultRPCPort),
		r.joinAddresses("client.server_join.retry_join", join.RetryJoin, defaultRPCPort),
		r.joinAddresses("client.server_join.start_join", join.StartJoin, defaultRPCPort))
	if join.RetryMax > 0 {
		r.warn("client.server_join.retry_max", "has no effect in Drover: a node never gives up")
	}
	if join.RetryInterval > 0 {
		r.warn("client.server_join.retry_interval", "has no effect in Drover: a node tries again within seconds")
	}
	r.Client.Servers = distinct(all)
	for _, address := range r.Client.Servers {
		if _, port, _ := net.SplitHostPort(address); port == strconv.Itoa(defaultHTTPPort) && r.Ports.RPC != defaultHTTPPort {
			r.warn("client.servers", "has %s, which is usually an http port; a node needs its servers' rpc port, usually %d", address, defaultRPCPort)
		}
	}
	if len(all) == 0 && !r.Server.Enabled && (!r.isSet("consul") || !r.Consul.ClientAutoJoin) {
		r.warn("client.servers", "names no server, so this node cannot join a cluster, unless a Consul agent lists one")
	}
}

func (r *resolver) interfaces() {
	// Outside a template, a name may hold spaces, as on Windows.
	name := func(key, text string) string {
		if !strings.Contains(text, "{{") {
			return text
		}
		return r.expandOne(key, text)
	}
	r.Client.NetworkInterface = name("client.network_interface", r.Client.NetworkInterface)
	for _, label := range slices.Sorted(maps.Keys(r.Client.HostNetworks)) {
		network, key := r.Client.HostNetworks[label], "client.host_network."+label
		network.Interface = name(key+".interface", network.Interface)
		network.CIDR = r.expandOne(key+".cidr", network.CIDR)
		_, err := netip.ParsePrefix(network.CIDR)
		r.require(network.CIDR == "" || err == nil, key+".cidr", `must be a network such as "10.0.0.0/8", not %q`, network.CIDR)
		r.Client.HostNetworks[label] = network
	}
}

func isPort(port int) bool { return port >= 1 && port <= 65535 }

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

func first(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[0]
}

// distinct drops repeats and keeps the order.
func distinct(words []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(words, func(word string) bool {
		repeated := seen[word]
		seen[word] = true
		return repeated
	})
}

func isWebURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != ""
}
