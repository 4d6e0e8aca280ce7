"""Each function of the API hands every option on to the job behind its command."""

import importlib
import inspect
from unittest import mock

import pytest

from torch2ms import api

FROM_MIGRATE = ("script", "imported")
JOBS = {
    "migrate": ("migrate", "migrate"),
    "convert": ("convert.job", "convert"),
    "weights": ("weights", "convert_weights"),
    "verify": ("verify.job", "verify"),
    "record": ("verify.job", "record"),
    "export": ("export", "export_model"),
    "probe": ("probe.job", "probe"),
}


@pytest.mark.parametrize("name", JOBS)
def test_every_option_reaches_the_job(name):
    module, function = importlib.import_module(f"torch2ms.{JOBS[name][0]}"), JOBS[name][1]
    signature = inspect.signature(getattr(module, function))
    given = {parameter: f"<{parameter}>" for parameter in inspect.signature(getattr(api, name)).parameters}
    with mock.patch.object(module, function) as job:
        getattr(api, name)(**given)
    received = signature.bind(*job.call_args.args, **job.call_args.kwargs).arguments
    assert set(received) == set(signature.parameters) - {"progress", "announce", *FROM_MIGRATE * (name == "convert")}
    assert all(given[parameter.removesuffix("_file")] in str(value) for parameter, value in received.items())
