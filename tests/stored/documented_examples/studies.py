from ampverify.functions import Tanh
from ampverify.studies import Study, run_studies, write_report

study = Study("Tanh", function=Tanh(), laws=["skewed"], sizes=[32, 64, 128], rounds=4)
write_report(run_studies([study]), "my-report")
