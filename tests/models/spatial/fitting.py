from cropyield_cli.models.families import fit_family
from cropyield_cli.study.families.spatial import CountyInterceptsModel, PicarModel
from tests.panels import fit_options

FAMILIES = {"county-intercepts": CountyInterceptsModel, "picar": PicarModel}


def fitted(panel, family, seed=0, draws=400, final=False, **settings):
    return fit_family(panel, FAMILIES[family](family=family, **settings), fit_options(seed, draws, final))
