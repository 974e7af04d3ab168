def build_ensemble(job, is_sketch):
    raise NotImplementedError


def with_members(job, network):
    raise NotImplementedError
