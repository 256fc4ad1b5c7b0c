package jobconf

// treatment is what becomes of a property.
type treatment int

const (
	obeyed   treatment = iota
	provided           // Set for each task.
	noted              // It has no effect, and the user is told why.
	needless           // It tunes a part of Hadoop that has no counterpart here.
	refused            // It would change the output, so only its harmless values pass.
)

type property struct {
	treatment treatment
	names     []string // Hadoop 1's first.
	fallback  string
	about     string
	harmless  []string // Of a refused one. A class is given without its package.
}

var (
	table  []*property
	byName = map[string]*property{}
)

func define(p property) *property {
	table = append(table, &p)
	for _, name := range p.names {
		byName[name] = &p
	}
	return &p
}

func obey(fallback, about string, names ...string) *property {
	return define(property{treatment: obeyed, names: names, fallback: fallback, about: about})
}

func provide(about string, names ...string) *property {
	return define(property{treatment: provided, names: names, about: about})
}

func note(why string, names ...string) *property {
	return define(property{treatment: noted, names: names, about: why})
}

func ignore(why string, names ...string) *property {
	return define(property{treatment: needless, names: names, about: why})
}

func refuse(why string, harmless []string, names ...string) *property {
	return define(property{treatment: refused, names: names, about: why, harmless: harmless})
}

func only(values ...string) []string { return values }

// The job.
var (
	jobName         = obey("", "Shown in lists. By default, the names of the programs", "mapred.job.name", "mapreduce.job.name")
	priority        = obey("NORMAL", "VERY_LOW, LOW, NORMAL, HIGH or VERY_HIGH", "mapred.job.priority", "mapreduce.job.priority")
	queue           = obey("default", "The queue in which the job runs", "mapred.job.queue.name", "mapreduce.job.queuename")
	labels          = obey("", "Labels that a tracker must carry, as a comma list", "mapreduce.job.node-label-expression")
	notificationURL = obey("", "Called when the job ends", "job.end.notification.url", "mapreduce.job.end-notification.url")
	historyLocation = obey("", "A folder to which the ended job's history is exported, or none", "hadoop.job.history.location")
	cacheFiles      = obey("", "The same as -files", "mapred.cache.files", "mapreduce.job.cache.files", "tmpfiles")
	cacheArchives   = obey("", "The same as -archives", "mapred.cache.archives", "mapreduce.job.cache.archives", "tmparchives")
)

// Input.
var (
	inputDir     = obey("", "The same as -input", "mapred.input.dir", "mapreduce.input.fileinputformat.inputdir")
	inputFormat  = obey("org.apache.hadoop.mapred.TextInputFormat", "The same as -inputformat", "mapred.input.format.class", "mapreduce.job.inputformat.class")
	mapsHint     = obey("", "How many splits to aim for. By default 2, or more to fill the cluster", "mapred.map.tasks", "mapreduce.job.maps")
	minSplit     = obey("0", "The least size of a split, in bytes", "mapred.min.split.size", "mapreduce.input.fileinputformat.split.minsize")
	maxSplit     = obey("", "The greatest size of a split, in bytes. By default 32 MiB", "mapred.max.split.size", "mapreduce.input.fileinputformat.split.maxsize")
	linesPerMap  = obey("1", "Lines in a split of NLineInputFormat", "mapred.line.input.format.linespermap", "mapreduce.input.lineinputformat.linespermap")
	keySeparator = obey("\t", "The character at which KeyValueTextInputFormat cuts a line", "key.value.separator.in.input.line", "mapreduce.input.keyvaluelinerecordreader.key.value.separator")
	maxLine      = obey("", "Skip each input line of this many bytes or more, counting one for its line end", "mapred.linerecordreader.maxlength", "mapreduce.input.linerecordreader.line.maxlength")
	ignoreKey    = obey("", "Give the mapper the value alone. By default, true for TextInputFormat only", "stream.map.input.ignoreKey")
)

// stage is the properties of one of a job's three programs.
type stage struct {
	option         string
	command, class *property
}

// framing is how records are written to a program, and how its lines are cut.
type framing struct{ input, output, keyFields *property }

// Programs.
var (
	mapper = stage{"mapper",
		obey("", "The same as -mapper, URL-encoded", "stream.map.streamprocessor"),
		obey("", "A built-in class for -mapper", "mapred.mapper.class", "mapreduce.job.map.class")}
	combiner = stage{"combiner",
		obey("", "The same as -combiner, URL-encoded", "stream.combine.streamprocessor"),
		obey("", "A built-in class for -combiner", "mapred.combiner.class", "mapreduce.job.combine.class")}
	reducer = stage{"reducer",
		obey("", "The same as -reducer, URL-encoded", "stream.reduce.streamprocessor"),
		obey("", "A built-in class for -reducer", "mapred.reducer.class", "mapreduce.job.reduce.class")}
	mapFraming = framing{
		obey("\t", "Between the key and the value that a mapper reads", "stream.map.input.field.separator"),
		obey("\t", "Cuts the mapper's lines", "stream.map.output.field.separator"),
		obey("1", "How many fields of a mapper's line are its key", "stream.num.map.output.key.fields")}
	reduceFraming = framing{
		obey("\t", "Between the key and the value that a reducer or a combiner reads", "stream.reduce.input.field.separator"),
		obey("\t", "Cuts the lines of the reducer and of the combiner", "stream.reduce.output.field.separator"),
		obey("1", "How many fields of a reducer's line are its key", "stream.num.reduce.output.key.fields")}
	exitIsFailure      = obey("true", "Whether an exit status other than 0 fails the attempt", "stream.non.zero.exit.is.failure")
	reporterPrefix     = obey("reporter:", "Begins the counter and status lines on stderr", "stream.stderr.reporter.prefix")
	addedEnvironment   = obey("", "The same as -cmdenv, with spaces between the variables", "stream.addenvironment")
	childEnvironment   = obey("", "NAME=VALUE,... for all tasks; $NAME in a value is the tracker's variable", "mapred.child.env")
	truncateLimit      = obey("-1", "Cut each exported property to this many bytes; -1 cuts none", "stream.jobconf.truncate.limit")
	selectionSeparator = obey("\t", "A regular expression at which FieldSelectionMapReduce cuts", "mapred.data.field.separator", "mapreduce.fieldsel.data.field.separator")
	mapSelection       = obey("0-:", "KEYS:VALUES that FieldSelectionMapReduce keeps as the mapper", "map.output.key.value.fields.spec", "mapreduce.fieldsel.map.output.key.value.fields.spec")
	reduceSelection    = obey("0-:", "KEYS:VALUES that it keeps as the reducer", "reduce.output.key.value.fields.spec", "mapreduce.fieldsel.reduce.output.key.value.fields.spec")
)

// Sorting and output.
var (
	reduces            = obey("1", "The same as -numReduceTasks", "mapred.reduce.tasks", "mapreduce.job.reduces")
	partitionerClass   = obey("org.apache.hadoop.mapred.lib.HashPartitioner", "The same as -partitioner", "mapred.partitioner.class", "mapreduce.job.partitioner.class")
	partitionerOptions = obey("", "The -k ranges that KeyFieldBasedPartitioner hashes", "mapred.text.key.partitioner.options", "mapreduce.partition.keypartitioner.options")
	partitionFields    = obey("", "N stands for -k1,N, and beats the partitioner's options", "num.key.fields.for.partition")
	comparatorClass    = obey("", "KeyFieldBasedComparator. By default, keys are ordered as unsigned bytes", "mapred.output.key.comparator.class", "mapreduce.job.output.key.comparator.class")
	comparatorOptions  = obey("", "The -k, -n and -r options of KeyFieldBasedComparator", "mapred.text.key.comparator.options", "mapreduce.partition.keycomparator.options")
	keyFieldSeparator  = obey("\t", "Cuts a key into the fields that -k counts", "map.output.key.field.separator", "mapreduce.map.output.key.field.separator")
	sortMegabytes      = obey("", "Lowers the memory in which an attempt sorts, in MiB", "io.sort.mb", "mapreduce.task.io.sort.mb")
	outputDir          = obey("", "The same as -output", "mapred.output.dir", "mapreduce.output.fileoutputformat.outputdir")
	outputSeparator    = obey("\t", "Between the key and the value in a part file; may be empty", "mapred.textoutputformat.separator", "mapreduce.output.textoutputformat.separator")
	compressOutput     = obey("false", "Compress the part files", "mapred.output.compress", "mapreduce.output.fileoutputformat.compress")
	outputCodec        = obey("org.apache.hadoop.io.compress.DefaultCodec", "DefaultCodec (zlib), GzipCodec, BZip2Codec or ZStandardCodec", "mapred.output.compression.codec", "mapreduce.output.fileoutputformat.compress.codec")
	lazyOutput         = obey("false", "The same as -lazyOutput", "jobtracker.output.lazy")
)

// policy is the properties of the maps or of the reduces.
type policy struct{ attempts, tolerated, backups, parallel, slots, memory, named, environment, debug *property }

func definePolicy(kind string) policy {
	old, recent := "mapred."+kind, "mapreduce."+kind
	return policy{
		attempts:    obey("4", "Failures after which a "+kind+" is given up", old+".max.attempts", recent+".maxattempts"),
		tolerated:   obey("0", "The percentage of "+kind+"s that may be given up", "mapred.max."+kind+".failures.percent", recent+".failures.maxpercent"),
		backups:     obey("true", "Back up a "+kind+" that lags", old+".tasks.speculative.execution", recent+".speculative"),
		parallel:    obey("0", "The most "+kind+"s that run at once; 0 means no limit", "mapreduce.job.running."+kind+".limit"),
		slots:       obey("1", "The slots that a "+kind+" takes", recent+".cpu.vcores"),
		memory:      obey("-1", "The memory that a "+kind+" reserves and is held to, in MiB; -1 means no limit", "mapred.job."+kind+".memory.mb", recent+".memory.mb"),
		named:       obey("", "How many units of a tracker's named resource a "+kind+" holds", recent+".resource."+anyName),
		environment: obey("", "Replaces mapred.child.env for "+kind+"s", old+".child.env", recent+".env"),
		debug:       obey("", "The same as -"+kind+"debug", old+".task.debug.script", recent+".debug.script"),
	}
}

// anyName ends the name of a family of properties.
const anyName = "NAME"

// Attempts.
var (
	taskTimeout  = obey("600000", "Milliseconds for which a program may neither read nor print; 0 means no limit", "mapred.task.timeout", "mapreduce.task.timeout")
	mapPolicy    = definePolicy("map")
	reducePolicy = definePolicy("reduce")
)

// What a task is told of itself.
var (
	jobID         = provide("`job_202701021530_0001`", "mapred.job.id", "mapreduce.job.id")
	taskID        = provide("`task_202701021530_0001_m_000000`", "mapred.tip.id", "mapreduce.task.id")
	attemptID     = provide("`attempt_202701021530_0001_m_000000_0`", "mapred.task.id", "mapreduce.task.attempt.id")
	taskIsMap     = provide("true or false", "mapred.task.is.map", "mapreduce.task.ismap")
	taskPartition = provide("The task's number, from 0", "mapred.task.partition", "mapreduce.task.partition")
	workOutputDir = provide("A folder whose files join the output if the attempt wins", "mapred.work.output.dir", "mapreduce.task.output.dir")
	inputFile     = provide("A map's file, as `file:/path`", "map.input.file", "mapreduce.map.input.file")
	inputStart    = provide("The offset of its split", "map.input.start", "mapreduce.map.input.start")
	inputLength   = provide("The length of its split", "map.input.length", "mapreduce.map.input.length")
	userName      = provide("Who submitted the job", "user.name", "mapreduce.job.user.name")
)

const (
	noJava     = "Java classes are not run"
	onlyText   = "programs read and print only text, not typed bytes or raw bytes"
	noSkipping = "bad records are not skipped; have the program skip them, and count them with a reporter:counter: line"
	ownShuffle = "the shuffle tunes itself within its memory"
	noJVM      = "tasks have no JVM"
)

// What has no effect.
var (
	_                 = note("recovery is always on", "mapred.jobtracker.restart.recover", "mapreduce.jobtracker.restart.recover")
	_                 = note("history is the replicated log, and nothing is buffered", "mapred.jobtracker.job.history.block.size", "mapreduce.jobtracker.jobhistory.block.size")
	jobTrackerAddress = note("$JOBTRACKER_CONFIG names the cluster", "mapred.job.tracker", "mapreduce.jobtracker.address")
	libraryJars       = note(noJava, "tmpjars")
	_                 = note("splits follow mapred.min.split.size and mapred.max.split.size", "dfs.block.size", "dfs.blocksize", "fs.local.block.size")
	_                 = note("each codec has one level", "zlib.compress.level", "io.compression.codec.zstd.level")

	_ = ignore("reduces start when the maps have ended, so they never hold slots that maps need", "mapred.reduce.slowstart.completed.maps", "mapreduce.job.reduce.slowstart.completedmaps")
	_ = ignore("a retry prefers another tracker, and failing trackers are set aside", "mapred.max.tracker.failures", "mapreduce.job.maxtaskfailures.per.tracker")
	_ = ignore("sub-folders are always read", "mapred.input.dir.recursive", "mapreduce.input.fileinputformat.input.dir.recursive")
	_ = ignore("text is compressed as one stream", "mapred.output.compression.type", "mapreduce.output.fileoutputformat.compress.type")
	_ = ignore("shipped files are always in the working folder", "mapred.create.symlink", "mapreduce.job.cache.symlink.create")
	_ = ignore(ownShuffle, "mapred.compress.map.output", "mapreduce.map.output.compress")
	_ = ignore(ownShuffle, "mapred.map.output.compression.codec", "mapreduce.map.output.compress.codec")
	_ = ignore(ownShuffle, "mapred.reduce.parallel.copies", "mapreduce.reduce.shuffle.parallelcopies")
	_ = ignore(ownShuffle, "io.sort.factor", "mapreduce.task.io.sort.factor")
	_ = ignore(ownShuffle, "io.sort.spill.percent", "mapreduce.map.sort.spill.percent")
	_ = ignore(noJVM, "mapred.child.java.opts")
	_ = ignore(noJVM, "mapred.map.child.java.opts", "mapreduce.map.java.opts")
	_ = ignore(noJVM, "mapred.reduce.child.java.opts", "mapreduce.reduce.java.opts")
	_ = ignore(noJVM, "mapred.job.reuse.jvm.num.tasks", "mapreduce.job.jvm.numtasks")
)

// What is refused.
var (
	outputFormat      = refuse("output is written only as text", only("TextOutputFormat"), "mapred.output.format.class", "mapreduce.job.outputformat.class")
	recordReader      = refuse("input is read only as lines", nil, "stream.recordreader.class")
	mapInputForm      = refuse(onlyText, only("text"), "stream.map.input")
	mapOutputForm     = refuse(onlyText, only("text"), "stream.map.output")
	reduceInputForm   = refuse(onlyText, only("text"), "stream.reduce.input")
	reduceOutputForm  = refuse(onlyText, only("text"), "stream.reduce.output")
	defaultFileSystem = refuse("a path with no scheme is a local one; write s3://BUCKET/KEY or hdfs:///PATH in full", only("local", "file:///", "file:/"), "fs.default.name", "fs.defaultFS")

	_ = refuse("a record ends only at LF, CRLF or CR", nil, "textinputformat.record.delimiter")
	_ = refuse("set mapred.textoutputformat.separator to nothing instead", only("false"), "mapred.textoutputformat.ignoreseparator")
	_ = refuse("a program sees every key, and does its own grouping", nil, "mapred.output.value.groupfn.class", "mapreduce.job.output.group.comparator.class")
	_ = refuse("choose the input with a glob", nil, "mapred.input.pathFilter.class", "mapreduce.input.pathFilter.class")
	_ = refuse("sub-folders are always read; choose the input with a glob", only("false"), "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs")
	_ = refuse("_SUCCESS is always written", only("true"), "mapreduce.fileoutputcommitter.marksuccessfuljobs")
	_ = refuse("part files are always named part-NNNNN", only("part"), "mapreduce.output.basename")
	_ = refuse(noJava, only("FileOutputCommitter"), "mapred.output.committer.class")
	_ = refuse(noJava, only("PipeMapRunner", "MapRunner"), "mapred.map.runner.class")
	_ = refuse(noJava, only("IdentifierResolver"), "stream.io.identifier.resolver.class")
	_ = refuse(onlyText, only("Text"), "mapred.mapoutput.key.class", "mapreduce.map.output.key.class")
	_ = refuse(onlyText, only("Text"), "mapred.mapoutput.value.class", "mapreduce.map.output.value.class")
	_ = refuse(onlyText, only("Text"), "mapred.output.key.class", "mapreduce.job.output.key.class")
	_ = refuse(onlyText, only("Text"), "mapred.output.value.class", "mapreduce.job.output.value.class")
	_ = refuse(noSkipping, only("0"), "mapred.skip.map.max.skip.records", "mapreduce.map.skip.maxrecords")
	_ = refuse(noSkipping, only("0"), "mapred.skip.reduce.max.skip.groups", "mapreduce.reduce.skip.maxgroups")
	_ = refuse("UniqValueCount counts every distinct value", only("9223372036854775807"), "aggregate.max.num.unique.values", "mapreduce.aggregate.max.num.unique.values")
)
