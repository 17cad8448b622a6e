import json

from support.apiserver import MANIFESTS


def test_kuberays_schema_takes_the_cluster_and_its_ports_stay_inside(cluster, public_data):
    cluster.install_crds((public_data.parent / "kuberay-crds").glob("*.yaml*"))
    options = ("--dry-run=server", "--validate=strict", "--output=json")
    items = json.loads(cluster.kubectl("apply", "-k", MANIFESTS / "ray", *options))["items"]
    policy, ray = sorted(items, key=lambda item: item["kind"])
    assert ray["spec"]["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert policy["spec"]["podSelector"]["matchLabels"] == {
        "ray.io/cluster": ray["metadata"]["name"]
    }
